#include "data/column.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>
#include <cstring>

namespace tenon {
namespace {

class MemorySource final : public ColumnSource {
 public:
  MemorySource(int64_t rows, int64_t row_bytes) : row_bytes_(row_bytes) {
    // Faulting in small pages would take longer than reading a large column does.
    constexpr size_t kHugePageBytes = size_t{2} << 20;
    const size_t bytes = rows * row_bytes;
    const bool is_large = bytes >= kHugePageBytes;
    void* memory = nullptr;
    if (posix_memalign(&memory, is_large ? kHugePageBytes : 64, bytes) != 0) throw std::bad_alloc();
    memory_.reset(static_cast<char*>(memory));
    if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
    page_ = is_large ? sysconf(_SC_PAGESIZE) : 0;
  }

  char* start() const { return memory_.get(); }
  const char* memory() const override { return start(); }
  void read(int64_t first, int64_t count, char* to) const override {
    std::memcpy(to, start() + first * row_bytes_, count * row_bytes_);
  }
  void discard_before(int64_t row) override {
    if (page_ == 0) return;
    const int64_t end = row * row_bytes_ / page_ * page_;
    madvise(start() + discarded_, end - discarded_, MADV_DONTNEED);
    discarded_ = end;
  }

 private:
  std::unique_ptr<char, void (*)(void*)> memory_{nullptr, std::free};
  int64_t row_bytes_;
  int64_t page_ = 0;  // 0 if the memory shares its pages
  int64_t discarded_ = 0;
};

}  // namespace

Shape Column::batch_shape(int64_t count) const {
  Shape batch = shape;
  batch[0] = count;
  return batch;
}

char* Column::allocate() {
  const auto memory = std::make_shared<MemorySource>(rows(), row_bytes());
  source = memory;
  indices = nullptr;
  on_device = nullptr;
  return memory->start();
}

void Column::read(int64_t first, int64_t count, char* to) const {
  if (!indices) return source->read(first, count, to);
  const int64_t width = row_bytes();
  for (int64_t done = 0; done < count;) {
    const int64_t start = source_row(first + done);
    int64_t run = 1;
    while (done + run < count && source_row(first + done + run) == start + run) ++run;
    source->read(start, run, to + done * width);
    done += run;
  }
}

void Column::each_piece(const Visit& visit) const {
  constexpr int64_t kPieceBytes = int64_t{4} << 20;
  const int64_t width = row_bytes();
  const int64_t piece = std::clamp<int64_t>(kPieceBytes / width, 1, rows());
  const char* whole = indices ? nullptr : source->memory();
  const auto buffer = std::make_unique_for_overwrite<char[]>(whole != nullptr ? 0 : piece * width);
  for (int64_t first = 0; first < rows(); first += piece) {
    const int64_t count = std::min(piece, rows() - first);
    if (whole == nullptr) read(first, count, buffer.get());
    visit(first, count, whole != nullptr ? whole + first * width : buffer.get());
  }
}

}  // namespace tenon
