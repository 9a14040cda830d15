// How the ranks divide a number of samples.
#pragma once

#include "tenon/base.hpp"

namespace tenon::ranks {

struct Range {
  int64_t first;
  int64_t count;  // may be 0
};

class Division {
 public:
  // For a job of one rank.
  Division() = default;
  // The ranks get samples in proportion to `weights`, whose sum is above zero.
  Division(int32_t rank, std::vector<double> weights);

  bool divides() const { return divides_; }
  // By rank; they add up to 1.
  const std::vector<double>& fractions() const { return fractions_; }
  double fraction() const { return fractions_[rank_]; }

  // By rank. The slowest go without, until each of the others has at least `fewest`.
  Shape counts(int64_t total, int64_t fewest = 1) const;
  Range range(int64_t total) const { return own(counts(total)); }
  // Where this rank would get nothing, it repeats the samples of another, which count for nothing.
  tenon_share share(int64_t total, int64_t fewest = 1) const {
    return share_of(counts(total, fewest));
  }
  tenon_share share_of(const Shape& counts) const;

 private:
  Range own(const Shape& counts) const;

  bool divides_ = false;
  int32_t rank_ = 0;
  std::vector<double> fractions_{1};
};

}  // namespace tenon::ranks
