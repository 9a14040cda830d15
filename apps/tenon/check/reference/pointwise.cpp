// Ops that work on each element alone.
#include "check/reference/call.hpp"

namespace tenon::conformance {
namespace {

struct Slopes {
  double value;
  double by_a = 0;
  double by_b = 0;
};

// Functions that are built from polynomials are accurate relative to 1, which is then their `size`.
Reference pointwise(Slopes (*function)(double a, double b), double size = 0) {
  return [=](Call& call) {
    call.declare(call.shape());
    const size_t last = call.inputs.size() - 1;
    for (int64_t i = 0; i < element_count(call.shape()); ++i) {
      const auto [value, by_a, by_b] = function(call.at(0, i), call.at(last, i));
      call.results[0].add(i, is_real(call.inputs[0]->dtype) ? value : std::trunc(value), size);
      call.depends(i, 0, i, by_a, size);
      if (last == 1) call.depends(i, 1, i, by_b, size);
    }
  };
}

Slopes choose(bool first, double a, double b) {
  if (std::isnan(a) || std::isnan(b)) return {NAN};
  return first ? Slopes{a, 1, 0} : Slopes{b, 0, 1};
}
uint64_t bits_of(double value) { return static_cast<uint64_t>(static_cast<int64_t>(value)); }

void select_op(Call& call) {
  call.declare(call.shape(), call.inputs[1]->dtype);
  for (int64_t i = 0; i < element_count(call.shape()); ++i) {
    call.add(i, call.at(0, i) != 0 ? 1 : 2, i);
  }
}

void with_slope_op(Call& call) {
  call.declare(call.shape());
  for (int64_t i = 0; i < element_count(call.shape()); ++i) {
    call.results[0].add(i, call.at(0, i));
    call.depends(i, 1, i, call.at(2, i));
  }
}

void cast_op(Call& call) {
  const auto dtype = static_cast<tenon_dtype>(call.attrs.integer("dtype"));
  call.declare(call.shape(), dtype);
  for (int64_t i = 0; i < element_count(call.shape()); ++i) {
    call.add(i, 0, i);
    if (!is_real(dtype)) call.results[0].values[i] = std::trunc(call.at(0, i));
  }
}

void uniform_op(Call& call) {
  call.declare(call.shape(), TENON_F32);
  for (int64_t i = 0; i < element_count(call.shape()); ++i) {
    call.results[0].values[i] = std::ldexp(bits_of(call.at(0, i)) >> 40, -24);
  }
}

}  // namespace

uint64_t reference_hash(uint64_t key, uint64_t counter) {
  constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
  const auto mix = [](uint64_t z) {
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  };
  return mix(mix(key + kGolden) + (counter + 1) * kGolden);
}

References pointwise_references() {
  return {
      {"neg", pointwise([](double a, double) { return Slopes{-a, -1}; })},
      {"abs",
       pointwise([](double a, double) { return Slopes{std::abs(a), truth(a > 0) - (a < 0)}; })},
      {"relu", pointwise([](double a, double) { return choose(a > 0, a, 0); })},
      {"silu", pointwise(
                   [](double a, double) {
                     const double gate = 1 / (1 + std::exp(-a));
                     return Slopes{a * gate, gate + a * gate * (1 - gate)};
                   },
                   1)},
      {"stop_gradient", pointwise([](double a, double) { return Slopes{a}; })},
      {"exp", pointwise([](double a, double) { return Slopes{std::exp(a), std::exp(a)}; })},
      {"sqrt",
       pointwise([](double a, double) { return Slopes{std::sqrt(a), 0.5 / std::sqrt(a)}; })},
      {"log", pointwise([](double a, double) { return Slopes{std::log(a), 1 / a}; }, 1)},
      {"cos", pointwise([](double a, double) { return Slopes{std::cos(a), -std::sin(a)}; }, 1)},
      {"sin", pointwise([](double a, double) { return Slopes{std::sin(a), std::cos(a)}; }, 1)},
      {"tanh",
       pointwise([](double a, double) { return Slopes{std::tanh(a), std::pow(std::cosh(a), -2)}; },
                 1)},
      {"sigmoid",
       pointwise([](double a,
                    double) { return Slopes{1 / (1 + std::exp(-a)), 0.5 / (1 + std::cosh(a))}; },
                 1)},
      {"erf",
       pointwise(
           [](double a, double) { return Slopes{std::erf(a), M_2_SQRTPI * std::exp(-a * a)}; }, 1)},
      {"add", pointwise([](double a, double b) { return Slopes{a + b, 1, 1}; })},
      {"sub", pointwise([](double a, double b) { return Slopes{a - b, 1, -1}; })},
      {"mul", pointwise([](double a, double b) { return Slopes{a * b, b, a}; })},
      {"div", pointwise([](double a, double b) { return Slopes{a / b, 1 / b, -a / (b * b)}; })},
      {"mod", pointwise([](double a, double b) { return Slopes{std::fmod(a, b)}; })},
      {"min", pointwise([](double a, double b) { return choose(a <= b, a, b); })},
      {"max", pointwise([](double a, double b) { return choose(a >= b, a, b); })},
      {"less", pointwise([](double a, double b) { return Slopes{truth(a < b)}; })},
      {"equal", pointwise([](double a, double b) { return Slopes{truth(a == b)}; })},
      {"hash", pointwise([](double a, double b) {
         return Slopes{
             static_cast<double>(static_cast<int64_t>(reference_hash(bits_of(a), bits_of(b))))};
       })},
      {"select", select_op},
      {"with_slope", with_slope_op},
      {"cast", cast_op},
      {"uniform", uniform_op},
  };
}

}  // namespace tenon::conformance
