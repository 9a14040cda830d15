// Rows for a model, and how a chunk of them gets into a program's states.
#pragma once

#include "inference/host_rows.hpp"
#include "inference/programs.hpp"

namespace tenon::inference {

class Samples {
 public:
  explicit Samples(Split split) : split_(std::move(split)) {}
  // The tensor's values are read, and checked, each time that they are fed.
  Samples(const tenon_tensor* tensor, const SavedModel& saved, tenon_device* device);

  const Split& split() const { return split_; }
  Programs::Given given() const;

  // `count` rows from `first`, padded to `chunk` rows.
  struct Part {
    int64_t first;
    int64_t count;
    int64_t chunk;
  };
  void feed(const tenon_device& device, const Session& session, const Programs::Entry& entry,
            const Part& part) const;

 private:
  void feed_from_host(const tenon_device& device, const Session& session, const std::string& state,
                      const Part& part) const;
  void feed_on_device(const tenon_device& device, const Session& session,
                      const Programs::Entry& entry, const Part& part) const;

  Split split_;
  std::optional<HostRows> host_rows_;
};

}  // namespace tenon::inference
