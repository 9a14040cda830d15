// Checks on what a layer is given, with messages that say how to mend the model.
#include "layers.hpp"

namespace tenon::layers {
namespace {

std::string counted(int64_t count, const char* noun) {
  return text(count, " ", noun, count == 1 ? "" : "s");
}

}  // namespace

Shape read_pair(Options options, const char* name) {
  const Shape numbers = options.ints(name);
  require(numbers.size() == 1 || numbers.size() == 2, "'", name,
          "' must be one number, or two for rows and columns, but it is ", numbers);
  return {numbers.front(), numbers.back()};
}

void offer_on_reals(const Registrar& registrar, const Description& description, Layer layer) {
  registrar.layer(description, [build = std::move(layer)](Scope scope, Options options, Value x) {
    require(x.dtype() != TENON_I32,
            "it needs real values, but gets tokens; start the model with an embedding, as in "
            "{ type = \"embedding\", dim = 64 }");
    require(is_real(x.dtype()), "it needs real values, but gets ", dtype_name(x.dtype()),
            "; 'augment' runs before the data is scaled, so put it in the model's layers");
    return build(scope, options, x);
  });
}

Shape sample_shape(Value batch) {
  const Shape shape = batch.shape();
  return {shape.begin() + 1, shape.end()};
}

std::string describe(Value batch) {
  if (batch.rank() == 4) {
    return text(batch.dim(1), " x ", batch.dim(2), " images with ",
                counted(batch.dim(3), "channel"));
  }
  if (batch.rank() == 3) {
    return text("sequences of ", counted(batch.dim(1), "step"), " with ",
                counted(batch.dim(2), "channel"));
  }
  if (batch.rank() == 2) return "vectors of " + counted(batch.dim(1), "value");
  return text("samples of shape ", sample_shape(batch));
}

void require_images(Value batch) {
  require(batch.rank() == 4, "it needs images, but gets ", describe(batch),
          "; put it before any flatten, dense or global pooling layer, and use image data");
}

void require_sequences(Value batch) {
  require(batch.rank() == 3, "it needs sequences, but gets ", describe(batch),
          "; put it after an embedding, and give any recurrent layer before it "
          "output = \"sequence\"");
}

void require_vectors_or_sequences(Value batch) {
  require(batch.rank() == 2 || batch.rank() == 3, "it needs vectors or sequences, but gets ",
          describe(batch), "; add { type = \"flatten\" } before it");
}

}  // namespace tenon::layers
