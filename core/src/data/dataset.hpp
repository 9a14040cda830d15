// A data set on the host, on its way to the device.
#pragma once

#include <future>

#include "recipe/job.hpp"

namespace tenon::tensors {
class Borrowed;
}

namespace tenon::training {

struct Column {
  tenon_dtype dtype = 0;
  Shape shape;  // rows first
  std::string origin;
  std::shared_ptr<char[]> memory;  // until it is on the device
  // In place of that: a program's tensor on the device, in its own type and layout.
  std::shared_ptr<const tensors::Borrowed> on_device{};

  bool has_rows() const { return memory || on_device; }
  int64_t bytes() const { return element_count(shape) * element_bytes(dtype); }
  Shape sample_shape() const { return {shape.begin() + 1, shape.end()}; }
};

struct Split {
  std::string name;
  Column inputs{};
  Column targets{};
  // Each row's place in the origin, where rows were held out; otherwise empty.
  std::vector<int32_t> origin_rows{};
  std::vector<std::string> row_names{};  // empty unless the source named them
  // A private hold-out may leave it no row. Its columns then have one that counts for nothing.
  bool is_empty = false;

  int64_t rows() const { return inputs.shape[0]; }
  int64_t real_rows() const { return is_empty ? 0 : rows(); }
  int64_t bytes() const { return inputs.bytes() + targets.bytes(); }
  std::string inputs_state() const { return name + "/inputs"; }
  std::string targets_state() const { return name + "/targets"; }
  // A file's path, or the row's number in its origin, from 0.
  std::string row_name(int64_t row) const {
    if (!row_names.empty()) return row_names[row];
    return text(origin_rows.empty() ? row : origin_rows[row]);
  }
};

struct Data {
  Split train{"train"};
  Split test{"test"};
  int64_t vocabulary = 0;                // 0 unless the source said
  std::vector<std::string> class_names;  // empty where classes have only numbers
  // Keys of [data] that pin this preprocessing: the source by name, its files by absolute path, and
  // all that was chosen from them. recipe::pin_data writes them into a recipe.
  tenon_attrs settled;
  std::vector<std::string> settled_from_rows;  // the keys that one row could change
  std::optional<int64_t> published_rows;       // with those that are held out, if the source said

  bool holds_out_rows() const { return !train.origin_rows.empty(); }
  bool has_classes() const { return train.targets.dtype == TENON_I32; }
};

// Adds what it settles to `settings`. Where there is no test split, `seed` picks the rows that are
// held out. `threads` is 0 for as many as the process is allowed.
Data load_data(recipe::DataSettings& settings, int64_t seed, int32_t threads = 0);
// The part of that which follows the reading.
Data complete_data(Data data, recipe::DataSettings& settings, int64_t seed, int32_t threads);

// BLAKE2b of both splits' types and rows, in hex. It works on a thread that shares the columns'
// memory, so call it before they are uploaded, and ask for the result late.
std::shared_future<std::string> start_hash(const Data& data);

// A sample's shape with an image's channels first.
Shape channels_first(const Shape& sample);

// Every label must be from 0 to outputs - 1. The error does not quote a private one.
void check_labels(const Split& split, int64_t outputs, bool is_private = false);

}  // namespace tenon::training
