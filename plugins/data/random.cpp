// Made-up data for benchmarks and tests. No model can learn its targets.
#include <cmath>
#include <cstring>
#include <numbers>
#include <random>

#include "sources.hpp"

namespace tenon::data {
namespace {

constexpr double kMaxBytes = 0x1p36;

// The standard fixes this engine's output, but not its distributions'.
using Engine = std::mt19937_64;

int32_t below(Engine& engine, int64_t limit) { return static_cast<int32_t>(engine() % limit); }

void fill_pixels(Engine& engine, char* pixels, int64_t count) {
  for (int64_t done = 0; done < count; done += 8) {
    const uint64_t bits = engine();
    std::memcpy(pixels + done, &bits, std::min<int64_t>(8, count - done));
  }
}

// Box and Muller's transform.
void fill_normal(Engine& engine, float* values, int64_t count) {
  for (int64_t done = 0; done < count; done += 2) {
    const uint64_t bits = engine();
    const float radius = std::sqrt(-2 * std::log(static_cast<float>((bits >> 40) + 1) * 0x1p-24F));
    const float angle = static_cast<float>(bits & 0xFFFFFF) * 0x1p-23F * std::numbers::pi_v<float>;
    values[done] = radius * std::cos(angle);
    if (done + 1 < count) values[done + 1] = radius * std::sin(angle);
  }
}

void fill_tokens(Engine& engine, int32_t* tokens, const Shape& shape, Options options) {
  const int64_t longest = shape[1];
  const int64_t shortest = options.has("min_length") ? options.integer("min_length") : longest;
  require(shortest <= longest, "'min_length' is ", shortest, ", but a row has ", longest,
          " tokens");
  const int64_t vocabulary = options.integer("vocabulary");
  for (int64_t row = 0; row < shape[0]; ++row) {
    const int64_t length = shortest + below(engine, longest - shortest + 1);
    for (int64_t i = 0; i < longest; ++i) *tokens++ = i < length ? below(engine, vocabulary) : -1;
  }
}

class RandomSplit {
 public:
  RandomSplit(Dataset dataset, tenon_split split, int64_t rows, Options options)
      : dataset_(dataset),
        split_(split),
        rows_(rows),
        options_(options),
        engine_(options.integer("seed") * 2 + (split == TENON_SPLIT_TEST ? 1 : 0)) {}

  void add_inputs() {
    const Shape shape = with_rows("shape");
    const std::string kind = options_.string("kind");
    if (kind == "pixels") {
      fill_pixels(engine_, add<char>("inputs", TENON_KIND_PIXELS, TENON_U8, shape),
                  element_count(shape));
    } else if (kind == "normal") {
      fill_normal(engine_, add<float>("inputs", TENON_KIND_NUMBERS, TENON_F32, shape),
                  element_count(shape));
    } else {
      require(shape.size() == 2, "for tokens, 'shape' is one number: the length of a row");
      tokens_ = add<int32_t>("inputs", TENON_KIND_TOKENS, TENON_I32, shape);
      fill_tokens(engine_, tokens_, shape, options_);
    }
  }

  void add_targets() {
    const std::string task = options_.has("task") ? options_.string("task") : "";
    if (task == "language") return add_next_tokens();
    if (options_.has("target_shape") || task == "regression") {
      const Shape shape =
          options_.has("target_shape") ? with_rows("target_shape") : Shape{rows_, 1};
      fill_normal(engine_, add<float>("targets", TENON_KIND_NUMBERS, TENON_F32, shape),
                  element_count(shape));
      return;
    }
    const int64_t classes = options_.integer("classes");
    std::generate_n(add<int32_t>("targets", TENON_KIND_CLASSES, TENON_I32, {rows_}), rows_,
                    [&] { return below(engine_, classes); });
  }

 private:
  void add_next_tokens() const {
    require(tokens_ != nullptr, "task = \"language\" needs kind = \"tokens\"");
    const Shape shape = with_rows("shape");
    auto* next = add<int32_t>("targets", TENON_KIND_CLASSES, TENON_I32, shape);
    for (int64_t i = 0; i < element_count(shape); ++i) {
      next[i] = (i + 1) % shape[1] == 0 ? -1 : tokens_[i + 1];
    }
  }

  Shape with_rows(const char* option) const {
    Shape shape = options_.ints(option);
    shape.insert(shape.begin(), rows_);
    return shape;
  }

  template <class Element>
  Element* add(const char* name, tenon_column_kind kind, tenon_dtype dtype,
               const Shape& shape) const {
    double bytes = sizeof(Element);
    for (const int64_t dim : shape) bytes *= static_cast<double>(dim);
    require(bytes <= kMaxBytes, "the shape ", shape, " is over the limit of 64 GiB");
    const int64_t vocabulary = kind == TENON_KIND_TOKENS ? options_.integer("vocabulary") : 0;
    return static_cast<Element*>(
        dataset_.add({name, split_, kind, dtype, shape, "the random data", vocabulary}));
  }

  Dataset dataset_;
  tenon_split split_;
  int64_t rows_;
  Options options_;
  Engine engine_;
  int32_t* tokens_ = nullptr;
};

void load_random(const char* path, Options options, Dataset dataset) {
  require(path == nullptr, "it reads no files, so leave out --data");
  dataset.publish_rows(options.integer("rows"));
  for (const tenon_split which : {TENON_SPLIT_TRAIN, TENON_SPLIT_TEST}) {
    const int64_t rows = options.integer(which == TENON_SPLIT_TRAIN ? "rows" : "test_rows");
    if (rows == 0) continue;
    RandomSplit split(dataset, which, rows, options);
    split.add_inputs();
    split.add_targets();
  }
}

}  // namespace

void offer_random(const Registrar& registrar) {
  constexpr double kMost = 1 << 29;
  registrar.data_source(
      {"random",
       "Seeded random inputs and targets, for benchmarks and tests",
       {{"shape", TENON_OPTION_INTS, nullptr, "The shape of one sample", 1, kMost},
        {"kind", TENON_OPTION_TEXT, "normal", "What the inputs are", 0, 0, "pixels|normal|tokens"},
        {"rows", TENON_OPTION_INT, "1024", "Training samples", 1, kMost},
        {"test_rows", TENON_OPTION_INT, "256", "Test samples; 0 holds training rows out", 0, kMost},
        {"vocabulary", TENON_OPTION_INT, "256", "How many different tokens there are", 1, kMost},
        {"min_length", TENON_OPTION_INT, "", "Pads rows of tokens after this many or more", 0,
         kMost},
        {"classes", TENON_OPTION_INT, "10", "How many classes there are", 1, kMost},
        {"target_shape", TENON_OPTION_INTS, "", "Gives real targets in place of classes", 1, kMost},
        {"task", TENON_OPTION_TEXT, "", "Gives one real target, or each next token", 0, 0,
         "regression|language"},
        {"seed", TENON_OPTION_INT, "0", "Fixes the data", 0, 0x1p53}}},
      {load_random});
}

}  // namespace tenon::data
