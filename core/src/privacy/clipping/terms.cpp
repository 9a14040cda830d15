#include "privacy/clipping/terms.hpp"

#include <span>

#include "compiler/ops/rules.hpp"
#include "compiler/passes/primitives.hpp"
#include "privacy/clipping/blocks.hpp"
#include "tenon/images.hpp"

namespace tenon::clipping {
namespace {

constexpr int kMaxDepth = 1000;

Shape with_first(int64_t first, Shape rest) {
  rest.insert(rest.begin(), first);
  return rest;
}

Value as_rows(Value x) { return reshape(x, {x.dim(0), x.elements() / x.dim(0)}); }

// Uses of one kind become one longer use, so that they need not be formed.
template <class Use>
std::optional<Use> joined(std::span<const Term> terms, Value Use::* first, Value Use::* second) {
  if (terms.empty()) return std::nullopt;
  Values firsts;
  Values seconds;
  for (const Term& term : terms) {
    const Use* use = std::get_if<Use>(&term);
    if (use == nullptr) return std::nullopt;
    firsts.push_back(use->*first);
    seconds.push_back(use->*second);
    if (firsts.back().dim(2) != firsts[0].dim(2) || seconds.back().dtype() != seconds[0].dtype()) {
      return std::nullopt;
    }
  }
  Use whole = std::get<Use>(terms[0]);
  if (terms.size() == 1) return whole;
  whole.*first = concat(firsts, 1);
  whole.*second = concat(seconds, 1);
  return whole;
}

std::optional<Term> without_forming(std::vector<Term> terms) {
  const auto is_product = [](const Term& term) { return std::holds_alternative<Product>(term); };
  const std::span<const Term> others = std::ranges::stable_partition(terms, is_product);
  const std::span<const Term> products(terms.data(), terms.size() - others.size());
  if (std::ranges::any_of(products, [&](const Term& term) {
        return std::get<Product>(term).spare_rows != std::get<Product>(products[0]).spare_rows;
      })) {
    return std::nullopt;
  }
  const auto product = joined(products, &Product::left, &Product::right);
  const auto lookup = joined(others, &Lookup::updates, &Lookup::indices);
  if (others.empty()) return product;
  if (products.empty()) return lookup;
  if (!product || !lookup || product->rows() != lookup->rows) return std::nullopt;
  return Tied{*product, *lookup};
}

Term added(const std::vector<Term>& terms) {
  if (terms.size() == 1) return terms[0];
  // Joining costs the square of the number of uses.
  constexpr size_t kMostJoined = 32;
  if (terms.size() <= kMostJoined) {
    if (auto whole = without_forming(terms)) return *whole;
  }
  Value total;
  for (const Term& term : terms)
    total = total ? total + form(term).gradients : form(term).gradients;
  return Formed{total};
}

}  // namespace

Value Product::without_spare_rows(Value gradient) const {
  return spare_rows == 0 ? gradient : slice(gradient, -2, 0, rows());
}

Value Convolution::by_sets(int64_t sets, bool is_wide) const {
  const Sliding sliding = sliding_of(node);
  Attrs attrs{{"stride", sliding.stride},
              {"padding", sliding.padding},
              {"shape", node->read_attrs().ints("shape")},
              {"sets", sets}};
  if (is_wide) attrs.emplace_back("wide", true);
  return emit("tenon.batched_conv2d_weight_gradient", {images, output_gradient}, attrs);
}

Formed form(const Term& term) {
  if (const auto* product = std::get_if<Product>(&term)) {
    const auto multiply = [&](Value a, Value b) {
      return product->how.multiply(a, b, true, false);
    };
    return {as_rows(product->without_spare_rows(
        outer_products(product->left, product->right, product->how, multiply)))};
  }
  if (const auto* tied = std::get_if<Tied>(&term)) {
    return {form(tied->product).gradients + form(tied->lookup).gradients};
  }
  if (const auto* conv = std::get_if<Convolution>(&term)) {
    const Sliding sliding = sliding_of(conv->node);
    if (sliding.is_plain()) return {as_rows(conv->by_sets(conv->samples, false))};
    const Value by_image = sliding.emit("_sample_gradients", {conv->images, conv->output_gradient},
                                        {{"shape", conv->node->read_attrs().ints("shape")}});
    if (conv->copies() == 1) return {as_rows(by_image)};
    return {as_rows(sum(reshape(by_image, {conv->samples, conv->copies(), -1}), {1}))};
  }
  if (const auto* lookup = std::get_if<Lookup>(&term)) {
    return {as_rows(emit("tenon.batched_scatter_add", {lookup->updates, lookup->indices},
                         {{"size", lookup->rows}}))};
  }
  return std::get<Formed>(term);
}

std::optional<Term> TermFinder::find(Value gradient) {
  std::vector<Term> terms;
  for (ValueList pending{gradient.get()}; !pending.empty();) {
    tenon_value* value = without_reshapes(pending.back());
    pending.pop_back();
    if (separation_.is_shared(value)) continue;
    const tenon_node& node = *value->node;
    if (node.op == "tenon.add") {
      pending.insert(pending.end(), node.inputs.begin(), node.inputs.end());
    } else if (const std::optional<Term> term = sum_over_samples(node)) {
      terms.push_back(*term);
    } else {
      terms.emplace_back(Formed{as_rows(for_each_sample(value))});
    }
  }
  if (terms.empty()) return std::nullopt;
  return added(terms);
}

std::optional<Term> TermFinder::sum_over_samples(const tenon_node& node) {
  if (node.op == "tenon.matmul") return of_matmul(node);
  if (node.op == "tenon.transpose") return of_transpose(node);
  if (node.op == "tenon.slice") return of_slice(node);
  if (node.op == "tenon.reduce_sum") return of_reduction(node);
  if (node.op == "tenon.scatter_add") return of_scatter(node);
  const int64_t samples = separation_.samples();
  const auto has_adjacent_rows = [&](Value input) {
    return input.dim(0) % samples == 0 && separation_.holds(input, input.elements() / samples);
  };
  const auto conv = convolution_of(&node);
  if (!conv || conv->pass != ConvolutionPass::kWeightGradient ||
      !std::ranges::all_of(node.inputs, has_adjacent_rows)) {
    return std::nullopt;
  }
  const Convolution term{node.inputs[0], node.inputs[1], &node, samples};
  // Groups have few weights, and a ghost norm would need Gram matrices for each group.
  return conv->groups == 1 ? Term(term) : form(term);
}

std::vector<int64_t> TermFinder::steps_on(int64_t length) const {
  std::vector<int64_t> steps;
  if (length % separation_.samples() != 0) return steps;
  const int64_t each = length / separation_.samples();
  for (int64_t step = 1; step * step <= each; ++step) {
    if (each % step == 0) steps.insert(steps.end(), {step, each / step});
  }
  std::ranges::sort(steps, std::greater());
  return steps;
}

Value TermFinder::samples_first(Value value, const Shape& shape, int64_t step) const {
  const int64_t samples = separation_.samples();
  const int64_t before = shape[0] * shape[1] / (samples * step);
  // From the value itself, so that two uses of it share their Gram matrix.
  Value moved = without_reshapes(value.get());
  if (before > 1) moved = transpose(reshape(moved, {before, samples, step * shape[2]}), {1, 0, 2});
  return reshape(moved, {samples, shape[0], shape[1] / samples, shape[2]});
}

std::optional<Term> TermFinder::of_matmul(const tenon_node& node) {
  const int64_t samples = separation_.samples();
  const Value a = node.inputs[0];
  const Value b = node.inputs[1];
  const int64_t matrices = a.rank() == 3 ? a.dim(0) : 1;
  const bool a_contracts_rows = node.read_attrs().flag("transpose_a");
  const bool b_contracts_rows = !node.read_attrs().flag("transpose_b");
  const int64_t contracted = a.dim(a_contracts_rows ? -2 : -1);
  for (const int64_t step : steps_on(contracted)) {
    if (!separation_.holds(a, step * (a_contracts_rows ? a.dim(-1) : 1)) ||
        !separation_.holds(b, step * (b_contracts_rows ? b.dim(-1) : 1))) {
      continue;
    }
    const auto factor = [&](Value x, bool contracts_rows) {
      if (!contracts_rows) x = transpose(x, x.rank() == 3 ? Shape{0, 2, 1} : Shape{1, 0});
      return reshape(samples_first(x, {matrices, contracted, x.dim(-1)}, step),
                     {samples * matrices, contracted / samples, x.dim(-1)});
    };
    const Product product{factor(a, a_contracts_rows), factor(b, b_contracts_rows)};
    if (matrices == 1) return product;
    const Value gradients = form(product).gradients;
    return Formed{reshape(gradients, {samples, gradients.elements() / samples})};
  }
  return std::nullopt;
}

std::optional<Term> TermFinder::of_transpose(const tenon_node& node) {
  const tenon_node& source = *node.inputs[0]->node;
  if (source.op != "tenon.matmul" || node.read_attrs().ints("axes") != Shape{1, 0}) {
    return std::nullopt;
  }
  const std::optional<Term> term = of_matmul(source);
  if (!term) return std::nullopt;
  return Product{std::get<Product>(*term).right, std::get<Product>(*term).left};
}

// For weights that a layer has padded with a few rows of zeros.
std::optional<Term> TermFinder::of_slice(const tenon_node& node) {
  constexpr int64_t kMostSpareRows = 7;
  const Value whole = node.inputs[0];
  const int64_t spare_rows = whole.dim(0) - Value(node.output()).dim(0);
  const tenon_node& source = *whole.get()->node;
  if (source.op != "tenon.matmul" || whole.rank() != 2 || spare_rows < 1 ||
      spare_rows > kMostSpareRows || node.read_attrs().integer("start") != 0) {
    return std::nullopt;
  }
  std::optional<Term> term = of_matmul(source);
  if (term) std::get<Product>(*term).spare_rows = spare_rows;
  return term;
}

std::optional<Term> TermFinder::of_reduction(const tenon_node& node) {
  const Value x = node.inputs[0];
  const Shape axes = node.read_attrs().ints("axes");
  for (const int64_t axis : axes) {
    const int64_t inner = row_major_strides(x.shape())[axis];
    for (const int64_t step : steps_on(x.dim(axis))) {
      if (!separation_.holds(x, step * inner)) continue;
      Shape own = x.shape();
      own[axis] /= separation_.samples();
      Shape own_axes = axes;
      for (int64_t& moved : own_axes) ++moved;
      const Value rows =
          samples_first(x, {x.elements() / (x.dim(axis) * inner), x.dim(axis), inner}, step);
      return Formed{as_rows(sum(reshape(rows, with_first(separation_.samples(), own)), own_axes))};
    }
  }
  return std::nullopt;
}

std::optional<Term> TermFinder::of_scatter(const tenon_node& node) {
  if (node.read_attrs().integer("axis") != 0) return std::nullopt;
  const Value updates = node.inputs[0];
  const Value indices = node.inputs[1];
  const int64_t count = indices.elements();
  const int64_t width = updates.elements() / count;
  const int64_t samples = separation_.samples();
  for (const int64_t step : steps_on(count)) {
    if (!separation_.holds(updates, step * width) || !separation_.holds(indices, step)) continue;
    return Lookup{
        reshape(samples_first(updates, {1, count, width}, step), {samples, count / samples, width}),
        as_rows(samples_first(indices, {1, count, 1}, step)), node.read_attrs().integer("size")};
  }
  // All samples read the same rows, as of a table of positions, so the sum came earlier.
  if (!separation_.is_shared(indices) || indices.dtype() == TENON_U8) return std::nullopt;
  return Lookup{reshape(for_each_sample(updates), {samples, count, width}),
                broadcast(reshape(indices, {count}), {samples, count}),
                node.read_attrs().integer("size")};
}

Value TermFinder::for_each_sample(Value value, int depth) {
  if (const auto known = for_each_sample_.find(value.get()); known != for_each_sample_.end()) {
    return known->second;
  }
  const Shape shape = with_first(separation_.samples(), value.shape());
  Value result;
  if (separation_.is_shared(value)) {
    result = broadcast(value, shape);
  } else if (const std::optional<Term> term = sum_over_samples(*value.get()->node)) {
    result = form(*term).gradients;
  } else if (depth < kMaxDepth && !separation_.is_root(value)) {
    // A way back to the batch that passes no sum would give each sample the whole batch.
    result = repeat_for_each_sample(value, depth + 1);
  }
  require(bool(result), "its gradient is not a sum over separate samples, as far as the rules of ",
          value.get()->node->op, " show");
  return for_each_sample_[value.get()] = reshape(result, shape);
}

// Empty where the op has no rule for it.
Value TermFinder::repeat_for_each_sample(Value value, int depth) {
  const tenon_node& node = *value.get()->node;
  const AttrsView attrs = node.read_attrs();
  const int64_t samples = separation_.samples();
  const auto input = [&](size_t i) { return for_each_sample(node.inputs[i], depth); };
  const auto again = [&](const Values& inputs) {
    return value.graph().emit_with(node.op.c_str(), inputs, attrs).output();
  };
  switch (kind_of(node)) {
    case Kind::kReshape:
      return input(0);
    case Kind::kPointwise: {
      Values inputs;
      for (size_t i = 0; i < node.inputs.size(); ++i) inputs.push_back(input(i));
      return again(inputs);
    }
    case Kind::kView:
      return ops::view(input(0), with_first(samples, value.shape()), attrs.integer("offset"),
                       with_first(node.inputs[0]->elements(), attrs.ints("strides")));
    case Kind::kGather:
      if (!separation_.is_shared(node.inputs[1])) return {};
      return gather(input(0), node.inputs[1], attrs.integer("axis") + 1);
    case Kind::kReduce: {
      Shape axes = attrs.ints("axes");
      for (int64_t& axis : axes) ++axis;
      return emit(node.op.c_str(), {input(0)}, {{"axes", axes}});
    }
    default:
      break;
  }
  if (node.op == "tenon.matmul") {
    const auto stacked = [](Value x) {
      return reshape(x, {x.elements() / (x.dim(-2) * x.dim(-1)), x.dim(-2), x.dim(-1)});
    };
    return ops::wide_matmul(stacked(input(0)), stacked(input(1)), attrs.flag("transpose_a"),
                            attrs.flag("transpose_b"));
  }
  if (node.definition->table.decompose == nullptr) return {};
  return for_each_sample(decomposed(*value.get()), depth);
}

}  // namespace tenon::clipping
