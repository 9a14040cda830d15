#include "inference/samples.hpp"

#include "data/data_reader.hpp"
#include "data/given_tensors.hpp"
#include "registry/loading/open_device.hpp"
#include "runtime/transfers.hpp"

namespace tenon::inference {
namespace {

// Outside training no layer mixes samples, so copies of the first rows serve as padding.
void pad_rows(const tenon_device& device, const Session& session, const std::string& state,
              size_t width, const Chunk& part) {
  for (int64_t filled = part.count; filled < part.rows; filled *= 2) {
    char* start = device_memory(session, {state, 0, part.rows * width});
    device.copy(start + filled * width, start, std::min(filled, part.rows - filled) * width);
  }
}

void feed_column(const tenon_device& device, const Session& session, const std::string& state,
                 const Column& column, const Chunk& part) {
  if (state.empty()) return;
  const size_t width = column.row_bytes();
  const auto rows = std::make_unique_for_overwrite<char[]>(part.count * width);
  column.read(part.first, part.count, rows.get());
  write_part(session, {state, 0, part.count * width}, rows.get());
  pad_rows(device, session, state, width, part);
}

}  // namespace

Samples::Samples(const tenon_tensor* tensor, const SavedModel& saved, tenon_device* device)
    : split_{"tensor",
             view_new_inputs({tensor, "the inputs", {saved.context, device}}, saved.trained)} {
  if (!split_.inputs.on_device->on_device()) host_rows_.emplace(*tensor, split_.inputs);
}

void Samples::add_column(const std::string& name, const tensors::Borrowed& rows,
                         const SavedModel& saved) {
  const Column* like = saved.trained.train.find(name);
  require(like != nullptr, "the model reads no column '", name, "'");
  add_extra_column(split_, name, rows, like);
}

Programs::Given Samples::given() const {
  if (host_rows_ || !split_.inputs.on_device) return {};
  const tensors::Borrowed& tensor = *split_.inputs.on_device;
  return {tensor.dtype(),
          {tensor.shape().begin() + 1, tensor.shape().end()},
          tensor.has_channels_first()};
}

void Samples::read_tokens(int64_t row, std::vector<int32_t>& tokens) const {
  tokens.resize(split_.inputs.shape[1]);
  char* to = reinterpret_cast<char*>(tokens.data());
  host_rows_ ? host_rows_->read(row, 1, to) : split_.inputs.read(row, 1, to);
}

std::vector<int32_t> Samples::lengths() const {
  std::vector<int32_t> lengths(split_.rows());
  std::vector<int32_t> tokens;
  for (int64_t row = 0; row < split_.rows(); ++row) {
    read_tokens(row, tokens);
    lengths[row] = static_cast<int32_t>(std::ranges::find(tokens, -1) - tokens.begin());
  }
  return lengths;
}

void Samples::feed_cut(const Session& session, const Programs::Entry& entry, const Chunk& part,
                       std::span<const int32_t> order) const {
  std::vector<int32_t> batch;
  std::vector<int32_t> tokens;
  for (int64_t i = 0; i < part.rows; ++i) {
    if (i < part.count) read_tokens(order[part.first + i], tokens);
    batch.insert(batch.end(), tokens.begin(), tokens.begin() + part.length);
  }
  session.write(entry.inputs, batch);
}

void Samples::feed(const tenon_device& device, const Session& session, const Programs::Entry& entry,
                   const Chunk& part) const {
  for (const auto& [name, state] : entry.others) {
    const Column* column = split_.find(name);
    require(column != nullptr, "the model also reads the column '", name,
            "', which one tensor cannot give; give a file that has it");
    feed_column(device, session, state, *column, part);
  }
  if (entry.intake != nullptr) return feed_on_device(device, session, entry, part);
  if (!host_rows_) return feed_column(device, session, entry.inputs, split_.inputs, part);
  if (!entry.inputs.empty()) feed_from_host(device, session, entry.inputs, part);
}

void Samples::feed_from_host(const tenon_device& device, const Session& session,
                             const std::string& state, const Chunk& part) const {
  const size_t width = split_.inputs.row_bytes();
  const StatePart place{state, 0, part.count * width};
  if (AttrsView(&device.facts).flag("is_host")) {
    host_rows_->read(part.first, part.count, device_memory(session, place));
  } else {
    const auto staged = std::make_unique_for_overwrite<char[]>(place.bytes);
    host_rows_->read(part.first, part.count, staged.get());
    write_part(session, place, staged.get());
  }
  pad_rows(device, session, state, width, part);
}

void Samples::feed_on_device(const tenon_device& device, const Session& session,
                             const Programs::Entry& entry, const Chunk& part) const {
  const tensors::Borrowed& tensor = *split_.inputs.on_device;
  const size_t width = tensor.row_bytes();
  const size_t bytes = part.count * width;
  device.copy(device_memory(session, {entry.given, 0, bytes}), tensor.data() + part.first * width,
              bytes);
  pad_rows(device, session, entry.given, width, part);
  session.run(entry.intake);
  if (session.read<float>(Programs::kFaultsState, 1)[0] == 0) return;
  // The host's checks say what is wrong.
  std::vector<char> rows(part.count * split_.inputs.row_bytes());
  split_.inputs.read(part.first, part.count, rows.data());
  check_tokens(split_.inputs, part.first, part.count, rows.data(), false);
}

}  // namespace tenon::inference
