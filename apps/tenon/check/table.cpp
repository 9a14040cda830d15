#include "check/table.hpp"

#include "check/checks.hpp"
#include "check/trial.hpp"

namespace tenon::conformance {
namespace {

// Such cases take long in the reference, and on a simple backend.
constexpr int64_t kQuickElements = 1 << 14;

bool has_large_inputs(const Case& c) {
  // A backend without a kernel unrolls every step.
  constexpr int64_t kQuickSteps = 9;
  if (c.op.starts_with("recurrent") && c.inputs[0].shape[1] > kQuickSteps) return true;
  if (c.op == "secure_discrete") return false;  // its table has one size
  int64_t elements = 0;
  for (const Input& input : c.inputs) elements += element_count(input.shape);
  return elements > kQuickElements;
}

void judge(const Twin& twin, const Case& c, tenon_precision precision, Trial& trial,
           const Notes& notes) {
  const StateValues got = trial.examine(twin.inputs(), notes);
  std::map<std::string, std::string> faults;  // by check
  for (const auto& [name, state] : twin.states()) {
    const std::string fault =
        mismatch(got.at(twin.full_name(name)), *state.after, tolerance(c, precision));
    std::string& first = faults[name.starts_with("gradient") ? "gradients" : "values"];
    if (first.empty() && !fault.empty()) first = text(name, ": ", fault);
  }
  for (const auto& [check, fault] : faults) notes.judge(check, fault);
}

void add_case(Bench& bench, Subject& subject, const std::string& family, const Case& c) {
  const auto twin = std::make_shared<Twin>(bench.context(), c.op);
  const bool wanted = bench.is_full() || !has_large_inputs(c);
  if (wanted) build_case(*twin, c);
  if (!wanted || (!bench.is_full() && twin->first_node().output().elements() > kQuickElements)) {
    ++subject.large_cases_left_out;
    return;
  }
  bench.note_route(twin->first_node());
  const std::string listing = twin->listing();
  const std::string use = listing.substr(listing.find(c.op), std::string::npos);
  for (const tenon_precision precision : precisions_for(family)) {
    const Notes notes{subject,
                      text(use.substr(0, use.find('\n')), " at ", precision_name(precision))};
    // Only private training needs the secure streams.
    const bool optional = precision != TENON_PRECISION_FP32 || c.op.starts_with("secure_");
    bench.add(notes, optional, [&]() -> Bench::Job {
      const auto trial = std::make_shared<Trial>(bench, twin->graph(), precision);
      return [=, &c] { judge(*twin, c, precision, *trial, notes); };
    });
  }
}

}  // namespace

Twin::Terms add_inputs(Twin& twin, const Case& c) {
  Twin::Terms inputs;
  for (const Input& input : c.inputs) {
    inputs.push_back(twin.input(text("input", inputs.size()), input.make(inputs.size() + 1)));
  }
  return inputs;
}

Twin::Term add_seed(Twin& twin, const Case& c, Twin::Term result) {
  const bool exact = c.check == Check::kExact;
  return twin.input("seed",
                    Input{result->shape, -1, exact ? 3.0 : 1.0, result->dtype, exact}.make(0));
}

void build_case(Twin& twin, const Case& c) {
  Twin::Terms inputs = add_inputs(twin, c);
  const Twin::Terms results = twin.apply_all(c.op, inputs, c.attrs);
  for (size_t i = 0; i < results.size(); ++i) twin.assign(text("result", i), results[i]);

  std::erase_if(inputs, [](Twin::Term input) { return !is_real(input->dtype); });
  if (c.check == Check::kForwardOnly || inputs.empty() || !is_real(results[0]->dtype)) return;
  const Twin::Terms gradients = twin.gradients(results[0], add_seed(twin, c, results[0]), inputs);
  for (size_t i = 0; i < gradients.size(); ++i) twin.assign(text("gradient", i), gradients[i]);
}

// In f32, 16 roundings of everything that was summed. A narrower format adds its own rounding of
// each term, which is independent from term to term, and of the result.
Tolerance tolerance(const Case& c, tenon_precision precision) {
  if (c.check == Check::kExact) return [](const Expected&, size_t) { return 0; };
  const bool stores_bf16 = std::ranges::count(c.inputs, TENON_BF16, &Input::dtype) > 0;
  return [=](const Expected& expected, size_t i) {
    constexpr double kSmallestNormal = 0x1p-126;
    const auto [absolute, squares] = expected.terms[i];
    const double narrow = product_rounding(
        stores_bf16 || expected.dtype == TENON_BF16 ? TENON_PRECISION_BF16 : precision);
    return kSmallestNormal + 16 * 0x1p-24 * absolute +
           narrow * (4 * std::sqrt(squares) + 2 * std::abs(expected.values[i]));
  };
}

std::vector<tenon_precision> precisions_for(const std::string& family) {
  for (const char* with_products :
       {"matmul", "convolutions", "sample gradients", "similarity", "recurrent", "short recurrent",
        "attention", "grouped convolutions"}) {
    if (family == with_products) return kPrecisions;
  }
  return {TENON_PRECISION_FP32};
}

void check_standard_op(Bench& bench, const std::string& op) {
  std::vector<std::pair<const std::string*, const Case*>> cases;
  for (const auto& [family, members] : op_cases()) {
    for (const Case& c : members) {
      if ("tenon." + c.op == op) cases.emplace_back(&family, &c);
    }
  }
  // Every case reads and assigns states, and no backend runs an exchange between ranks.
  if (cases.empty()) return;
  Subject& subject = bench.begin("op", op);
  for (const auto& [family, c] : cases) add_case(bench, subject, *family, *c);
}

}  // namespace tenon::conformance
