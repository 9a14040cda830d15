// The cases of the two attention ops.
#include <cmath>

#include "check/cases/cases.hpp"

namespace tenon::conformance {
namespace {

struct AttentionCase {
  std::vector<double> lengths;
  int64_t tokens;
  int64_t heads;
  int64_t groups;
  int64_t width;
  bool causal = false;
  double dropout = 0;
  double sharpness = 1;  // a factor of the usual scale

  // With NaN at the padding, which must not reach any result.
  Input series(int64_t count, uint64_t seed) const {
    Input input{{std::ssize(lengths), tokens, count, width}};
    if (std::ranges::min(lengths) >= static_cast<double>(tokens)) return input;
    input.listed = input.make(seed).values;
    for (int64_t i = 0; i < std::ssize(input.listed); ++i) {
      const int64_t token = i / (count * width);
      if (static_cast<double>(token % tokens) >= lengths[token / tokens]) input.listed[i] = NAN;
    }
    return input;
  }

  Case make(bool backward) const {
    const int64_t samples = std::ssize(lengths);
    Case c{backward ? "attention_gradient" : "attention",
           {series(heads, 1),
            series(groups, 2),
            series(groups, 3),
            {.shape = {samples}, .dtype = TENON_I32, .listed = lengths}},
           {{"scale", sharpness / std::sqrt(width)}, {"causal", causal}, {"dropout", dropout}},
           backward ? Check::kForwardOnly : Check::kAll};
    if (backward) {
      c.inputs.insert(c.inputs.end(),
                      {series(heads, 4), {{samples, heads, tokens}, 1, 3}, series(heads, 5)});
    }
    if (dropout > 0) c.inputs.push_back({{samples}, -0x1p50, 0x1p50, TENON_I64, true});
    return c;
  }
};

}  // namespace

Cases attention_cases() {
  const AttentionCase both[] = {{{5, 5}, 5, 2, 2, 4},
                                {{7, 7}, 7, 6, 2, 3, true, 0.3},
                                {{3, 0, 1, 9, -1, 2}, 3, 2, 1, 5},
                                {{19, 0, 16, 17}, 19, 4, 2, 17, true},
                                {{1}, 1, 1, 1, 1},
                                {{70, 33}, 70, 2, 1, 8, false, 0.1},
                                {{9, 0, 4}, 9, 4, 2, 24, true, 0.2}};
  // Too large for finite differences. The heads have the sizes of real models.
  const AttentionCase long_both[] = {{{150, 131, 0}, 150, 4, 2, 32, true},
                                     {{197, 60}, 197, 2, 2, 64},
                                     {{120, 65, 7, 0}, 120, 2, 1, 64, true, 0.1},
                                     {{128, 50}, 128, 2, 2, 32},
                                     {{40}, 40, 2, 1, 128, true, 0.1}};
  // The last two have scores whose powers overflow.
  const AttentionCase forward[] = {
      {{128, 65, 64}, 128, 3, 3, 32},         {{197}, 197, 2, 2, 64, false, 0.5},
      {{300, 129}, 300, 3, 1, 24, true, 0.1}, {{40}, 40, 2, 1, 128, true},
      {{21, 9}, 21, 2, 2, 16, false, 0, 200}, {{21, 9}, 21, 2, 2, 16, true, 0, 200}};
  Cases cases;
  for (const AttentionCase& c : both) cases.insert(cases.end(), {c.make(false), c.make(true)});
  for (const AttentionCase& c : forward) cases.push_back(c.make(false));
  for (const AttentionCase& c : long_both) {
    cases.insert(cases.end(), {c.make(false), c.make(true)});
    cases[cases.size() - 2].check = Check::kForwardOnly;
  }
  return cases;
}

}  // namespace tenon::conformance
