// The devices that the ranks have opened, and what carries tensors between them.
#pragma once

#include "registry/loading/open_device.hpp"
#include "runtime/ranks/world.hpp"
#include "tenon/backend.hpp"

namespace tenon::ranks {

struct Member {
  std::string machine;
  std::string backend;
  std::string id;
  std::string name;
  std::string uuid;  // may be empty
  std::string card;  // likewise; the slices of one GPU share it
  int64_t threads;   // 0 unless the device has any
  // Devices of one kind are taken to be equally fast, and to round alike.
  std::string kind;

  bool shares_device_with(const Member& other) const;
};

class Team : Interface {
 public:
  // Every rank makes one, with the device that it has just opened.
  Team(const tenon_device& device, const std::string& machine);
  ~Team() override;

  // By rank.
  const std::vector<Member>& members() const { return members_; }
  bool is_mixed() const;
  // The ranks, this one too, that use this rank's device.
  int64_t sharers() const;

  // Null where tensors go through the host.
  const tenon_link* link() const { return link_.begin != nullptr ? &link_ : nullptr; }
  const std::string& collectives() const { return collectives_; }
  // Host memory that lasts until the next call.
  std::byte* staging(size_t bytes) const;

 private:
  void choose_link(const tenon_device& device);
  // Why these collectives cannot link the members; empty if they can.
  std::string obstacle(const Offering<tenon_collectives>& offering) const;

  std::vector<Member> members_;
  tenon_link link_ = sized<tenon_link>();
  std::string collectives_;
  mutable std::vector<std::byte> staging_;
};

}  // namespace tenon::ranks
