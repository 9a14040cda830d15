#include "inference/samples.hpp"

#include "registry/loading/open_device.hpp"
#include "runtime/transfers.hpp"
#include "data/data_reader.hpp"
#include "data/given_tensors.hpp"
#include "data/window.hpp"

namespace tenon::inference {
namespace {

// Outside training no layer mixes samples, so copies of the first rows serve as padding.
void pad_rows(const tenon_device& device, const Session& session, const std::string& state,
              size_t width, const Samples::Part& part) {
  for (int64_t filled = part.count; filled < part.chunk; filled *= 2) {
    char* start = device_memory(session, {state, 0, part.chunk * width});
    device.copy(start + filled * width, start, std::min(filled, part.chunk - filled) * width);
  }
}

void feed_column(const tenon_device& device, const Session& session, const std::string& state,
                 const training::Column& column, const Samples::Part& part) {
  if (state.empty()) return;
  const size_t width = training::row_bytes(column);
  write_part(session, {state, 0, part.count * width}, column.memory.get() + part.first * width);
  pad_rows(device, session, state, width, part);
}

}  // namespace

Samples::Samples(const tenon_tensor* tensor, const SavedModel& saved, tenon_device* device)
    : split_{"tensor", training::view_new_inputs({tensor, "the inputs", {saved.context, device}},
                                                 saved.trained)},
      vocabulary_(saved.trained.vocabulary) {
  if (!split_.inputs.on_device->on_device())
    host_rows_.emplace(*tensor, split_.inputs, vocabulary_);
}

Programs::Given Samples::given() const {
  if (host_rows_ || !split_.inputs.on_device) return {};
  const tensors::Borrowed& tensor = *split_.inputs.on_device;
  return {tensor.dtype(), {tensor.shape().begin() + 1, tensor.shape().end()}};
}

void Samples::feed(const tenon_device& device, const Session& session, const Programs::Entry& entry,
                   const Part& part) const {
  feed_column(device, session, entry.targets, split_.targets, part);
  if (entry.intake != nullptr) return feed_on_device(device, session, entry, part);
  if (!host_rows_) return feed_column(device, session, entry.inputs, split_.inputs, part);
  if (!entry.inputs.empty()) feed_from_host(device, session, entry.inputs, part);
}

void Samples::feed_from_host(const tenon_device& device, const Session& session,
                             const std::string& state, const Part& part) const {
  const size_t width = training::row_bytes(split_.inputs);
  const StatePart place{state, 0, part.count * width};
  // Only this backend's memory is known to be the host's, with no work still under way.
  if (device.backend == "cpu") {
    host_rows_->read(part.first, part.count, device_memory(session, place));
  } else {
    const auto staged = std::make_unique_for_overwrite<char[]>(place.bytes);
    host_rows_->read(part.first, part.count, staged.get());
    write_part(session, place, staged.get());
  }
  pad_rows(device, session, state, width, part);
}

void Samples::feed_on_device(const tenon_device& device, const Session& session,
                             const Programs::Entry& entry, const Part& part) const {
  const tensors::Borrowed& tensor = *split_.inputs.on_device;
  const size_t width = tensor.row_bytes();
  const size_t bytes = part.count * width;
  device.copy(device_memory(session, {entry.given, 0, bytes}), tensor.data() + part.first * width,
              bytes);
  pad_rows(device, session, entry.given, width, part);
  session.run(entry.intake);
  if (session.read<float>(Programs::kFaultsState, 1)[0] == 0) return;
  // The host's checks say what is wrong.
  training::check_tokens(training::rows_on_host(split_.inputs, part.first, part.count), vocabulary_,
                         false, part.first);
}

}  // namespace tenon::inference
