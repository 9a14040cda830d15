#include "training/private_fixtures.hpp"

#include <cmath>
#include <mutex>
#include <numeric>

#include "support/cpu_backend.hpp"
#include "tenon/nn.hpp"

namespace tenon::test {
namespace {

// Wide enough to be taken in blocks under bf16.
constexpr int64_t kVocabulary = 4200;

Tensor given_inputs;
Tensor given_targets;

// The test split is one row of zeros.
void load_given(const char* /*path*/, Options /*options*/, Dataset dataset) {
  const auto add = [&](tenon_column column, const Tensor& tensor) {
    Shape shape = tensor.shape;
    std::ranges::copy(tensor.values, static_cast<float*>(dataset.add(TENON_SPLIT_TRAIN, column,
                                                                     TENON_F32, shape, "given")));
    shape[0] = 1;
    std::fill_n(
        static_cast<float*>(dataset.add(TENON_SPLIT_TEST, column, TENON_F32, shape, "given")),
        element_count(shape), 0.0F);
  };
  add(TENON_COLUMN_INPUTS, given_inputs);
  add(TENON_COLUMN_TARGETS, given_targets);
}

// Starts at zero, so that it ends as the exact sum of its updates. The layer sees other values.
Value weight(Scope scope, const char* name, const Shape& shape) {
  const Value moved = scope.parameter(name, constant(scope.graph(), TENON_F32, shape, 0));
  return moved + (random_uniform(hash(scope.key(), *name), shape) - 0.5);
}

Value rows_of(Value x) { return reshape(x, {x.elements() / x.dim(-1), x.dim(-1)}); }
Value square(Scope scope, Value x) { return weight(scope, "w", {x.dim(-1), x.dim(-1)}); }
Value times(Value x, Value matrix) { return reshape(matmul(rows_of(x), matrix), x.shape()); }
Value whole_numbers(Value x) { return cast(slice(x, 2, 0, 1), TENON_I32); }

// Each keeps the shape of x, [N, T, C].
using Build = Value (*)(Scope, Value x);
const std::map<std::string, Build>& builds() {
  static const std::map<std::string, Build> kBuilds{
      {"linear", [](Scope s, Value x) { return times(x, square(s, x)); }},
      {"tied", [](Scope s, Value x) { return times(tanh(times(x, square(s, x))), square(s, x)); }},
      {"tied_transposed",
       [](Scope s, Value x) {
         return times(tanh(times(x, square(s, x))), transpose(square(s, x), {1, 0}));
       }},
      {"samples_last",
       [](Scope s, Value x) {
         const Value columns = matmul(square(s, x), rows_of(transpose(x, {1, 0, 2})), false, true);
         return transpose(reshape(tanh(columns), {x.dim(2), x.dim(1), x.dim(0)}), {2, 1, 0});
       }},
      {"standardised",
       [](Scope s, Value x) {
         const Value w = square(s, x);
         return times(x, w / sqrt(sum(w * w, {0})) * exp(weight(s, "gain", {})));
       }},
      {"low_rank",
       [](Scope s, Value x) {
         return times(x, matmul(weight(s, "a", {x.dim(2), 2}), weight(s, "b", {2, x.dim(2)})));
       }},
      {"own_attention",
       [](Scope s, Value x) {
         const Value placed = x + weight(s, "positions", {x.dim(1), x.dim(2)});
         const Value scores = exp(matmul(times(placed, square(s, x)), placed, false, true) * 0.1);
         return matmul(scores / sum(scores, {2}), x);
       }},
      {"leading_token",
       [](Scope s, Value x) {
         const Value token = broadcast(weight(s, "token", {x.dim(2)}), {x.dim(0), 1, x.dim(2)});
         return tanh(concat({token, slice(x, 1, 1, x.dim(1) - 1)}, 1) + x);
       }},
      {"table_in_and_out",
       [](Scope s, Value x) {
         const Value table = square(s, x);
         return times(reshape(gather(table, whole_numbers(x * 3 + 3)), x.shape()), table);
       }},
      {"looked_up_and_multiplied",
       [](Scope s, Value x) {
         const Value positions = iota(s.graph(), TENON_I32, {x.dim(0), x.dim(1)}, 1);
         return gather(square(s, x), positions) + times(x, square(s, x));
       }},
      // The gradient of `placed` is a - a, where only the first is stored for a product.
      {"cancelling_branches",
       [](Scope s, Value x) {
         const Value columns = iota(s.graph(), TENON_F32, {x.dim(2), x.dim(2)}, 1);
         const Value identity = equal(iota(s.graph(), TENON_F32, columns.shape()), columns);
         const Value placed = x + weight(s, "w", {x.dim(1), x.dim(2)});
         const Value side = times(x + weight(s, "b", {x.dim(2)}), identity * 1e-9);
         return times((placed + side) * 0.7, identity) + times(placed * 0.7, -identity);
       }},
      {"vocabulary",
       [](Scope s, Value x) {
         const Value table = weight(s, "w", {kVocabulary, x.dim(2)});
         // Some tokens repeat, and some are outside the table.
         const Value tokens = whole_numbers(x * 3 + 1.5);
         const Value rows = rows_of(x + reshape(gather(table, tokens), x.shape()));
         // The first tokens are the likeliest, which makes the cross term large.
         const Value prior = iota(s.graph(), TENON_F32, {kVocabulary}) * -0.5;
         const Value chances = nn::softmax(matmul(rows, table, false, true) + prior);
         return reshape(slice(chances, 1, 0, x.dim(2)), x.shape());
       }},
      {"wide_head",
       [](Scope s, Value x) {
         const Value scores = matmul(rows_of(x), weight(s, "w", {x.dim(2), kVocabulary}));
         return reshape(sum(reshape(tanh(scores), {x.elements(), -1}), {1}), x.shape());
       }},
      {"first_positions",
       [](Scope s, Value x) {
         return tanh(x + slice(weight(s, "w", {50, x.dim(2)}), 0, 2, x.dim(1)));
       }},
      {"looked_up_positions",
       [](Scope s, Value x) {
         const Value positions = iota(s.graph(), TENON_I32, {x.dim(1)}) % 3 + 2;
         return tanh(x + gather(weight(s, "w", {50, x.dim(2)}), positions));
       }},
      {"interpolated_positions",
       [](Scope s, Value x) {
         const Value table = weight(s, "w", {10, x.dim(2)});
         const Value mixture =
             cos(reshape(iota(s.graph(), TENON_F32, {(x.dim(1) - 1) * 9}), {-1, 9}));
         return tanh(x +
                     concat({slice(table, 0, 0, 1), matmul(mixture, slice(table, 0, 1, 9))}, 0));
       }},
      {"scaled_adapter",
       [](Scope s, Value x) {
         const Value normed = x / sqrt(mean(x * x, {2}) + 1e-5) * weight(s, "gain", {x.dim(2)});
         const Value low = matmul(normed, weight(s, "a", {2, x.dim(2)}), false, true);
         return x + matmul(low, weight(s, "b", {x.dim(2), 2}), false, true) *
                        weight(s, "scale", {x.dim(2)});
       }},
      {"convolution",
       [](Scope s, Value x) {
         const Value images = reshape(x, {x.dim(0), 2, x.dim(1) / 2, x.dim(2)});
         return reshape(emit("tenon.conv2d", {images, weight(s, "w", {x.dim(2), 3, 3, x.dim(2)})},
                             {{"stride", Shape{1, 1}}, {"padding", Shape{1, 1}}}),
                        x.shape());
       }},
      {"table",
       [](Scope s, Value x) {
         return x + reshape(gather(weight(s, "w", {5000, x.dim(2)}), whole_numbers(x)), x.shape());
       }},
      {"two_biases",
       [](Scope s, Value x) {
         return x + weight(s, "a", {x.dim(2)}) + weight(s, "b", {x.dim(2)});
       }},
      // Its gradient says which rows each step had. The input is the row's number.
      {"register",
       [](Scope s, Value x) {
         const Value place = whole_numbers(x) + cast(s.step(), TENON_I32) * 200;
         return reshape(gather(weight(s, "w", {200 * 500, 1}), place), x.shape());
       }},
      {"dropped",
       [](Scope s, Value x) {
         const Value kept = less(random_uniform(s.sample_keys(), {x.dim(1), x.dim(2)}), 0.5);
         return (x + weight(s, "w", {x.dim(2)})) * kept;
       }},

      {"centred", [](Scope s, Value x) { return times(x - mean(x, {0}), square(s, x)); }},
      {"mixed_up",
       [](Scope s, Value x) {
         const Value next = (iota(s.graph(), TENON_I32, {x.dim(0)}) + 1) % x.dim(0);
         return times(x + gather(x, next), square(s, x));
       }},
      {"scrambled",
       [](Scope s, Value x) {
         return times(reshape(transpose(x, {1, 0, 2}), x.shape()), square(s, x));
       }},
      {"by_slot",
       [](Scope s, Value x) {
         return times(x * iota(s.graph(), TENON_F32, x.shape()), square(s, x));
       }},
      {"contrasted",
       [](Scope s, Value x) {
         const Value rows = rows_of(times(x, square(s, x)));
         return reshape(matmul(matmul(rows, rows, false, true), rows), x.shape());
       }},
      {"opaque", [](Scope s, Value x) { return emit("test.opaque", {times(x, square(s, x))}); }},
      {"mixing_gradient",
       [](Scope s, Value x) { return emit("test.mixing_gradient", {times(x, square(s, x))}); }},
      {"counting",
       [](Scope s, Value x) {
         s.assign("calls", s.buffer("calls", constant(s.graph(), TENON_F32, {}, 0)) + 1);
         return times(x, square(s, x));
       }},
      {"started_from_data",
       [](Scope s, Value x) { return x + s.parameter("w", reshape(mean(x, {0, 1}), {x.dim(2)})); }},
  };
  return kBuilds;
}

// The CPU widens a product's bf16 operands, which gives what a GPU's mixed product does.
tenon_status offer_mixed_backend(tenon_registrar* registrar) {
  const CpuBackend& cpu = cpu_backend();
  tenon_backend table = cpu.table;
  table.priority = -1;
  table.describe_device = [](void* self, int32_t index, tenon_attrs* facts) {
    return guard([&] {
      check(cpu_backend().table.describe_device(self, index, facts));
      store(facts, {{"mixed_matmul", true}, {"row_alignment", 16}});
    });
  };
  const tenon_component component{sizeof(component), "mixed", "For tests", nullptr, 0, cpu.self};
  return host->register_backend(registrar, &component, &table);
}

void offer_private_parts(const Registrar& registrar) {
  registrar.data_source({"given", "The test's rows"}, {load_given});
  for (const auto& [name, build] : builds()) {
    registrar.layer({name.c_str(), "For tests"},
                    [call = build](Scope scope, Options, Value x) { return call(scope, x); });
  }
  registrar.loss({"dot", "Output times target"}, [](Scope, Options, Value output, Value target) {
    return reshape(sum(output * target, {1, 2}), {output.dim(0)});
  });
  registrar.optimizer(
      {"bypassing", "Assigns past its scope", {{"lr", TENON_OPTION_REAL, "1", "The rate"}}},
      [](Scope, Options, Value parameter, Value gradient, Value) {
        assign("kept", gradient);
        return parameter;
      });
  registrar.schedule({"peeking", "Reads the batch"},
                     [](Scope scope, Options) { return sum(uniform(scope.sample_keys())); });
  registrar.schedule({"bypassing", "Assigns past its scope"}, [](Scope scope, Options) {
    const Value calls = state(scope.graph(), "kept", TENON_F32, {});
    assign("kept", calls + 1);
    return calls;
  });
  const auto same = [](Node node) { return std::vector{node.input(0).type()}; };
  registrar.op({"test.opaque", "Has no privacy rule"},
               {same, [](Node, const Values& dy, size_t) { return dy[0]; }});
  registrar.op({"test.mixing_gradient", "Keeps samples apart only on the way forward"},
               {same, [](Node, const Values& dy, size_t) { return dy[0] - mean(dy[0], {0}); },
                [](Node node) { return node.inputs(); }});
}

}  // namespace

double norm_of(const Numbers& numbers) {
  return std::sqrt(std::inner_product(numbers.begin(), numbers.end(), numbers.begin(), 0.0));
}

PrivateTraining::PrivateTraining() {
  static std::once_flag added;
  std::call_once(added, [] {
    training_context().add_plugin([](const tenon_host* table, tenon_registrar* registrar) {
      return guard([&] {
        check(enter_plugin(table, registrar, "private_tests", "1", offer_private_parts));
        check(offer_mixed_backend(registrar));
      });
    });
  });
  recipe = R"(data = { source = "given" }
loss = { type = "dot" }
optimizer = { type = "sgd", lr = 1 }
train = { epochs = 1, batch_size = 1, precision = "fp32" }
privacy = { noise_multiplier = 0, sample_rate = 1, micro_batch = 4 }
)";
}

void PrivateTraining::set_rows(const Tensor& inputs, const Tensor& targets) {
  given_inputs = inputs;
  given_targets = targets;
}

void PrivateTraining::set_layer(const std::string& name) {
  defaults["model.layers"] = "[{ type = \"" + name + "\" }]";
}

Numbers PrivateTraining::sums(const Settings& settings) const {
  Settings all = settings;
  all.insert(defaults.begin(), defaults.end());
  train(all);
  Numbers numbers;
  for (const auto& [name, values] : weights()) {
    for (const float value : values) numbers.push_back(-value);
  }
  return numbers;
}

}  // namespace tenon::test
