// Rules out most of a search's products by forming them in 16-bit integers, where a processor is
// faster at those. Their error has a strict bound, so a row's largest score in F32 always remains.
#pragma once

#include <cstdint>

namespace tenon::cpu {

// For the largest of each row's products with a set of others.
bool screening_pays(int64_t rows_per_thread, int64_t others, int64_t width);

// Scales each vector of a panel, [width, panel_columns()], to one length and rounds it. The result
// has a row of scales, and a row for each pair of elements.
void round_panel(const float* panel, int64_t width, float* rounded);
constexpr int64_t rounded_width(int64_t width) { return 1 + (width + 1) / 2; }

struct Screen {
  const float* rounded_rows;    // one panel
  const float* rounded_others;  // panel after panel
  const float* offsets;         // [others]
  int64_t rows;
  int64_t others;
  int64_t width;
  float* bars;      // for each lane, a score that its row is known to reach. They are raised
  float* ceilings;  // room for a panel for each of the others, in whole panels of them
};

// Lists, in order, every one of the others whose score may reach some row's bar, and always the
// first, with whose score a search begins. Gives their number.
int64_t list_contenders(const Screen& screen, int32_t* contenders);

}  // namespace tenon::cpu
