// LSTM, GRU and plain recurrent layers, stacked and in both directions.
#include <cmath>

#include "layers.hpp"

namespace tenon::layers {
namespace {

constexpr double kMaxLayers = 64;

class Stack {
 public:
  Stack(Scope scope, Options options, std::string cell, int64_t gates)
      : scope_(scope),
        options_(options),
        cell_(std::move(cell)),
        units_(options.integer("units")),
        width_(gates * units_) {}

  Value apply(Value x) {
    require_sequences(x);
    const int64_t layers = options_.integer("layers");
    const double dropout = options_.real("dropout");
    require(dropout < 1, "a 'dropout' of 1 would drop every value; use a smaller one");
    require(dropout == 0 || layers > 1,
            "'dropout' acts between stacked layers, and 'layers' is 1; add a dropout layer after "
            "it instead");
    for (int64_t layer = 0; layer < layers; ++layer) {
      if (layer > 0 && dropout > 0 && scope_.training()) {
        x = nn::dropout(hash(scope_.sample_keys(), layer), x, dropout);
      }
      const bool last_state = layer == layers - 1 && options_.string("output") == "last";
      const size_t result = last_state ? 1 : 0;
      const Value forward = direction(x, layer, false).output(result);
      x = options_.flag("bidirectional")
              ? concat({forward, direction(x, layer, true).output(result)}, -1)
              : forward;
    }
    return x;
  }

 private:
  Node direction(Value x, int64_t layer, bool reverse) {
    const std::string suffix = text("_l", layer, reverse ? "_reverse" : "");
    const auto [rows, steps, channels] = std::tuple(x.dim(0), x.dim(1), x.dim(2));
    const Value input_weight = parameter("weight_ih" + suffix, {width_, channels});
    const Value hidden_weight = parameter("weight_hh" + suffix, {width_, units_});
    Value projected = matmul(reshape(x, {rows * steps, channels}), input_weight, false, true);

    Value bias;
    if (options_.flag("bias")) {
      const Value input_bias = parameter("bias_ih" + suffix, {width_});
      bias = parameter("bias_hh" + suffix, {width_});
      // Only a GRU tells its two biases apart. The others save a pass over the projection.
      Value& biased = cell_ == "gru" ? projected : bias;
      biased = biased + input_bias;
    }
    const Value lengths =
        is_padded(scope_, x) ? scope_.lengths() : constant(x.graph(), TENON_I32, {rows}, steps);
    Values inputs{reshape(projected, {rows, steps, width_}), hidden_weight, lengths};
    if (bias) inputs.push_back(bias);
    return x.graph().emit("tenon.recurrent", inputs, {{"cell", cell_}, {"reverse", reverse}});
  }

  Value parameter(const std::string& name, const Shape& shape) {
    const double bound = 1 / std::sqrt(static_cast<double>(units_));
    return scope_.parameter(name.c_str(),
                            nn::uniform(hash(scope_.key(), parameters_++), shape, -bound, bound));
  }

  Scope scope_;
  Options options_;
  std::string cell_;
  int64_t units_;
  int64_t width_;  // of all gates together
  int64_t parameters_ = 0;
};

Value lstm(Scope scope, Options options, Value x) {
  return Stack(scope, options, "lstm", 4).apply(x);
}
Value gru(Scope scope, Options options, Value x) {
  return Stack(scope, options, "gru", 3).apply(x);
}
Value rnn(Scope scope, Options options, Value x) {
  return Stack(scope, options, options.string("nonlinearity"), 1).apply(x);
}

}  // namespace

void offer_recurrent(const Registrar& registrar) {
  std::vector<Option> options{
      {"units", TENON_OPTION_INT, nullptr, "Values in each direction's state", 1, kMaxOutputs},
      {"layers", TENON_OPTION_INT, "1", "How many are stacked", 1, kMaxLayers},
      {"bidirectional", TENON_OPTION_BOOL, "false", "Also read each sequence backward"},
      kBias,
      {"dropout", TENON_OPTION_REAL, "0.0", "The dropout rate between stacked layers", 0, 1},
      {.name = "output",
       .kind = TENON_OPTION_TEXT,
       .fallback = "\"last\"",
       .help = "The state after all real steps, or every step's",
       .choices = "last|sequence"}};
  offer_on_reals(registrar, {"lstm", "Long short-term memory over a sequence", options}, lstm);
  offer_on_reals(registrar, {"gru", "Gated recurrent units over a sequence", options}, gru);
  options.push_back({.name = "nonlinearity",
                     .kind = TENON_OPTION_TEXT,
                     .fallback = "\"tanh\"",
                     .help = "Applied to each new state",
                     .choices = "tanh|relu"});
  offer_on_reals(registrar, {"rnn", "A plain recurrent layer over a sequence", options}, rnn);
}

}  // namespace tenon::layers
