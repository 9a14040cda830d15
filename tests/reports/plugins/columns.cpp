// Samples with three extra columns, and a layer that reads two of them.
#include "tenon/plugin.hpp"

namespace tenon {
namespace {

template <class T>
void fill(Dataset dataset, const DataColumn& column, int values) {
  auto* rows = static_cast<T*>(dataset.add(column));
  for (int64_t i = 0; i < element_count(column.shape); ++i) rows[i] = static_cast<T>(i % values);
}

void load(const char* /*path*/, Options /*options*/, Dataset dataset) {
  for (const tenon_split split : {TENON_SPLIT_TRAIN, TENON_SPLIT_TEST}) {
    for (const char* name : {"inputs", "unread", "more"}) {
      fill<float>(dataset, {name, split, TENON_KIND_NUMBERS, TENON_F32, {40, 2}}, 7);
    }
    fill<uint8_t>(dataset, {"image", split, TENON_KIND_PIXELS, TENON_U8, {40, 2, 4, 3}}, 251);
    fill<int32_t>(dataset, {"targets", split, TENON_KIND_CLASSES, TENON_I32, {40}}, 10);
  }
}

Value join(Scope scope, Options /*options*/, Value input) {
  const Value pixels = reshape(scope.column("image"), {input.dim(0), 24});
  return concat({input, scope.column("more"), pixels}, 1);
}

void offer(const Registrar& registrar) {
  registrar.data_source({"test.columns", "Made-up samples"}, {load});
  registrar.layer({"test.join", "The input, and two columns after it"}, join);
}

}  // namespace
}  // namespace tenon

TENON_PLUGIN("columns", "1", tenon::offer)
