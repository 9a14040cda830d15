// Work on a program's tensor where it lies on the device. Programs have their states at fixed
// addresses, so its rows are copied, within the device, through a chunk of a few MiB.
#pragma once

#include <functional>
#include <optional>

#include "runtime/tensors/borrowed.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::tensors {

std::vector<int32_t> row_range(int64_t first, int64_t count);

// Calls `visit` for each run of consecutive numbers in `rows`, with its index in that list.
void each_run(std::span<const int32_t> rows,
              const std::function<void(int64_t index, int64_t first, int64_t count)>& visit);

class Sweep {
 public:
  // Gets a chunk, [N, ...] in the tensor's own type. Its last rows may be left from earlier ones.
  using Build = std::function<Value(Value chunk)>;

  Sweep(Borrowed tensor, const Build& build);

  // For writing the states that `build` named.
  const Session& session() const { return session_; }

  // Where `build` gives a row for each row: writes those of `rows` to the start of a state.
  void copy(std::span<const int32_t> rows, const Session& to, const std::string& state) const;

  // Where `build` gives a summary: downloads that of each chunk of `rows`, with its index in them.
  template <class T>
  void summarise(std::span<const int32_t> rows,
                 const std::function<void(int64_t index, const std::vector<T>&)>& take) const {
    run(rows, [&](int64_t index, int64_t /*count*/) {
      take(index, session_.read<T>(kResultState, result_bytes_ / sizeof(T)));
    });
  }

 private:
  static constexpr const char* kResultState = "sweep/result";

  void run(std::span<const int32_t> rows,
           const std::function<void(int64_t index, int64_t count)>& after) const;

  Borrowed tensor_;
  int64_t chunk_rows_;
  Session session_;
  tenon_program* program_ = nullptr;
  int64_t result_bytes_ = 0;
};

// [N, columns] of a chunk.
Value as_table(Value chunk, tenon_dtype dtype = TENON_F32);
// `table`, with `filler` in the rows that are left from earlier chunks.
Value without_leftovers(Value table, double filler);

// The first row in which `faults`, F32 [N, ...] of a chunk, is not all zeros.
std::optional<int64_t> first_faulty_row(const Borrowed& tensor, const Sweep::Build& faults);

}  // namespace tenon::tensors
