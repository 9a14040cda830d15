// Rows for a model, and how a chunk of them gets into a program's states.
#pragma once

#include "inference/host_rows.hpp"
#include "inference/ladder.hpp"
#include "inference/programs.hpp"

namespace tenon::inference {

class Samples {
 public:
  explicit Samples(Split split) : split_(std::move(split)) {}
  // The tensor's values are read, and checked, each time that they are fed.
  Samples(const tenon_tensor* tensor, const SavedModel& saved, tenon_device* device);

  void add_column(const std::string& name, const tensors::Borrowed& rows, const SavedModel& saved);

  const Split& split() const { return split_; }
  Programs::Given given() const;

  // Each row's tokens without the padding. The rows must be on the host.
  std::vector<int32_t> lengths() const;

  void feed(const tenon_device& device, const Session& session, const Programs::Entry& entry,
            const Chunk& part) const;
  // The chunk counts in `order`, which lists the rows. The model may read only the tokens.
  void feed_cut(const Session& session, const Programs::Entry& entry, const Chunk& part,
                std::span<const int32_t> order) const;

 private:
  void read_tokens(int64_t row, std::vector<int32_t>& tokens) const;
  void feed_from_host(const tenon_device& device, const Session& session, const std::string& state,
                      const Chunk& part) const;
  void feed_on_device(const tenon_device& device, const Session& session,
                      const Programs::Entry& entry, const Chunk& part) const;

  Split split_;
  std::optional<HostRows> host_rows_;
};

}  // namespace tenon::inference
