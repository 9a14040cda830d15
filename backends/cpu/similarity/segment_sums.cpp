// Each thread sums some rows into its own table of doubles, and the tables are added in order.
#include "kernels.hpp"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "similarity/segment_sums.cpp"
#include <hwy/foreach_target.h>

#include <array>
#include <numeric>
#include <span>
#include <utility>

#include "loop/lanes-inl.hpp"
#include "similarity/segments.hpp"

HWY_BEFORE_NAMESPACE();
namespace tenon::cpu::HWY_NAMESPACE {
namespace {

constexpr Tag<double> kTag;
constexpr int64_t kLanes = hn::MaxLanes(kTag);
constexpr int64_t kVectors = Segments::kStrip / kLanes;
// These stay in the second-level cache while each strip takes its part of them.
constexpr int64_t kBlockRows = 128;
constexpr int64_t kLineFloats = 16;

HWY_INLINE Vector<double> widened(const float* values) {
  return hn::PromoteTo(kTag, hn::LoadU(hn::Rebind<float, Tag<double>>(), values));
}

HWY_INLINE void add_whole_strip(const Segments& s, const float* row, const int32_t* labels,
                                double* strip) {
  Vector<double> terms[kVectors];
  for (int64_t j = 0; j < kVectors; ++j) {
    terms[j] = widened(row + j * kLanes);
  }
  for (int64_t set = 0; set < s.sets; ++set) {
    if (!s.has(labels[set])) continue;
    double* sums = strip + (set * s.size + labels[set]) * Segments::kStrip;
    for (int64_t j = 0; j < kVectors; ++j, sums += kLanes) {
      hn::StoreU(hn::Add(hn::LoadU(kTag, sums), terms[j]), kTag, sums);
    }
  }
}

HWY_INLINE void add_short_strip(const Segments& s, const float* row, const int32_t* labels,
                                int64_t columns, double* strip) {
  for (int64_t set = 0; set < s.sets; ++set) {
    if (!s.has(labels[set])) continue;
    double* sums = strip + (set * s.size + labels[set]) * columns;
    for (int64_t j = 0; j < columns; ++j) sums[j] += row[j];
  }
}

// Strips jump from row to row, which no processor foresees, so the next block is asked for
// meanwhile, in its own order and a little at a time.
struct Upcoming {
  const float* next;
  const float* end;

  void fetch(int64_t lines) {
    for (; lines > 0 && end - next >= kLineFloats; --lines, next += kLineFloats) {
      __builtin_prefetch(next, 0, 2);
    }
  }
};

// A block's rows by segment. Where each segment has several, they are summed in registers, two at
// a time.
class Members {
 public:
  static constexpr int64_t kMostSegments = 512;
  static constexpr int64_t kMostSets = 32;

  static bool suit(const Segments& s) {
    return s.sets >= 3 && s.sets <= kMostSets && s.size <= kBlockRows / 4 &&
           s.count() <= kMostSegments;
  }

  Members() { std::fill_n(terms_ + kZeros, Segments::kStrip, 0.0); }

  void sort(const Segments& s, const int32_t* labels, int64_t rows) {
    const auto each = [&](const auto& visit) {
      for (int64_t row = 0; row < rows; ++row) {
        for (int64_t set = 0; set < s.sets; ++set) {
          const int32_t label = labels[row * s.sets + set];
          if (s.has(label)) visit(row, set * s.size + label);
        }
      }
    };
    std::fill_n(ends_, s.count(), 0);
    each([&](int64_t, int64_t segment) { ++ends_[segment]; });
    order_by_pairs(s.count());
    int32_t start = 0;
    for (const uint16_t segment : std::span(order_, s.count())) {
      int32_t& end = ends_[segment];
      const int32_t count = std::exchange(end, start);
      if (count % 2 != 0) places_[end++] = kZeros;
      start = end + count;
    }
    each([&](int64_t row, int64_t segment) { places_[ends_[segment]++] = row * Segments::kStrip; });
  }

  void keep(int64_t row, const float* values) {
    for (int64_t j = 0; j < kVectors; ++j) {
      hn::Store(widened(values + j * kLanes), kTag, terms_ + row * Segments::kStrip + j * kLanes);
    }
  }

  void add_kept(int64_t segments, double* strip, Upcoming& upcoming) const {
    const int64_t lines = divide_up(kBlockRows * Segments::kStrip / kLineFloats, segments);
    const uint16_t* place = places_;
    for (const uint16_t segment : std::span(order_, segments)) {
      upcoming.fetch(lines);
      Vector<double> sums[kVectors];
      for (int64_t j = 0; j < kVectors; ++j) sums[j] = hn::Zero(kTag);
      for (const uint16_t* end = places_ + ends_[segment]; place < end; place += 2) {
        const double* first = terms_ + place[0];
        const double* second = terms_ + place[1];
        for (int64_t j = 0; j < kVectors; ++j) {
          sums[j] = hn::Add(sums[j], hn::Add(hn::Load(kTag, first + j * kLanes),
                                             hn::Load(kTag, second + j * kLanes)));
        }
      }
      double* total = strip + segment * Segments::kStrip;
      for (int64_t j = 0; j < kVectors; ++j, total += kLanes) {
        hn::StoreU(hn::Add(sums[j], hn::LoadU(kTag, total)), kTag, total);
      }
    }
  }

 private:
  // The place of a row that makes a segment's number even.
  static constexpr uint16_t kZeros = kBlockRows * Segments::kStrip;

  // Loops of equal length then follow each other, and the processor foresees where they end.
  void order_by_pairs(int64_t segments) {
    std::array<int32_t, kBlockRows / 2 + 1> starts{};
    const auto pairs = [&](int64_t segment) { return (ends_[segment] + 1) / 2; };
    for (int64_t segment = 0; segment < segments; ++segment) ++starts[pairs(segment)];
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0);
    for (int64_t segment = 0; segment < segments; ++segment) {
      order_[starts[pairs(segment)]++] = segment;
    }
  }

  HWY_ALIGN double terms_[kZeros + Segments::kStrip];
  int32_t ends_[kMostSegments];
  uint16_t order_[kMostSegments];
  uint16_t places_[kBlockRows * kMostSets + kMostSegments];  // in terms_
};

void add_to_table(Segments s, Range own, const float* rows, const int32_t* labels, double* table) {
  const bool sorts = Members::suit(s);
  Members members;
  for (int64_t first = own.begin; first < own.end; first += kBlockRows) {
    const int64_t end = std::min(first + kBlockRows, own.end);
    Upcoming upcoming{rows + end * s.width, rows + own.end * s.width};
    if (sorts) members.sort(s, labels + first * s.sets, end - first);
    for (int64_t column = 0; column < s.width; column += Segments::kStrip) {
      const int64_t columns = s.strip_columns(column);
      double* strip = table + column * s.count();
      const auto row = [&](int64_t i) { return rows + i * s.width + column; };
      if (columns < Segments::kStrip) {
        for (int64_t i = first; i < end; ++i) {
          add_short_strip(s, row(i), labels + i * s.sets, columns, strip);
        }
      } else if (sorts) {
        for (int64_t i = first; i < end; ++i) members.keep(i - first, row(i));
        members.add_kept(s.count(), strip, upcoming);
      } else {
        for (int64_t i = first; i < end; ++i) {
          upcoming.fetch(Segments::kStrip / kLineFloats);
          add_whole_strip(s, row(i), labels + i * s.sets, strip);
        }
      }
    }
  }
}

}  // namespace
}  // namespace tenon::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace tenon::cpu {

HWY_EXPORT(add_to_table);

namespace {

// With this many rows for each segment, a further table is small beside the rows that it sums.
constexpr int64_t kFewestRowsPerSegment = 8;

class SegmentSums : public Kernel {
 public:
  SegmentSums(Node node, ThreadPool& pool)
      : pool_(pool),
        rows_(node.input(0).dim(0)),
        segments_{node.output().dim(0), node.output().dim(1), node.output().dim(2)},
        parts_(pool.parts_for(
            0.25 * static_cast<double>(rows_ * segments_.sets * (segments_.width + 16)),
            std::max<int64_t>(1, rows_ / (kFewestRowsPerSegment * segments_.count())))) {
    for (int part = 0; part < parts_; ++part) {
      tables_.push_back(workspace_.add(node.output().elements() * sizeof(double)));
      counts_.push_back(workspace_.add(segments_.count() * sizeof(int32_t)));
    }
  }

  size_t workspace_bytes() const override { return workspace_.bytes(); }

  void enqueue(const tenon_launch& launch) override {
    pool_.run(parts_, [&](int part) { sum_rows(launch, part); });
    pool_.run(parts_,
              [&](int part) { add_tables(launch, share(segments_.count(), part, parts_)); });
  }

 private:
  double* table(const tenon_launch& launch, int part) const {
    return reinterpret_cast<double*>(offset_by(launch.workspace, tables_[part]));
  }
  int32_t* counts(const tenon_launch& launch, int part) const {
    return reinterpret_cast<int32_t*>(offset_by(launch.workspace, counts_[part]));
  }

  void sum_rows(const tenon_launch& launch, int part) const {
    const Segments s = segments_;
    const Range own = share(rows_, part, parts_);
    const int32_t* labels = integers(launch, 1);
    std::fill_n(table(launch, part), s.count() * s.width, 0.0);
    HWY_DYNAMIC_DISPATCH(add_to_table)(s, own, floats(launch, 0), labels, table(launch, part));
    int32_t* members = counts(launch, part);
    std::fill_n(members, s.count(), 0);
    for (int64_t row = own.begin; row < own.end; ++row) {
      for (int64_t set = 0; set < s.sets; ++set) {
        const int32_t label = labels[row * s.sets + set];
        if (s.has(label)) ++members[set * s.size + label];
      }
    }
  }

  void add_tables(const tenon_launch& launch, Range own) const {
    const Segments s = segments_;
    for (int64_t segment = own.begin; segment < own.end; ++segment) {
      int32_t members = 0;
      for (int part = 0; part < parts_; ++part) members += counts(launch, part)[segment];
      integers(launch, 3)[segment] = members;
      for (int64_t column = 0; column < s.width; column += Segments::kStrip) {
        const int64_t columns = s.strip_columns(column);
        const int64_t start = column * s.count() + segment * columns;
        for (int64_t j = 0; j < columns; ++j) {
          double sum = 0;
          for (int part = 0; part < parts_; ++part) sum += table(launch, part)[start + j];
          floats(launch, 2)[segment * s.width + column + j] = static_cast<float>(sum);
        }
      }
    }
  }

  ThreadPool& pool_;
  int64_t rows_;
  Segments segments_;
  int parts_;
  Workspace workspace_;
  std::vector<size_t> tables_;  // each part's offset in the workspace
  std::vector<size_t> counts_;
};

}  // namespace

KernelPointer segment_sums_kernel(const Task& task, tenon_dtype /*real*/, ThreadPool& pool) {
  const Node node = task.nodes.front();
  return std::make_unique<SegmentSums>(node, pool);
}

}  // namespace tenon::cpu
#endif
