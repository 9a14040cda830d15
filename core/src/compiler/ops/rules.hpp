// What the families of standard ops share.
#pragma once

#include "tenon/plugin.hpp"

namespace tenon::ops {

using Types = std::vector<tenon_type>;

// Bounds the lengths in attributes, so that sums of a few cannot overflow.
constexpr int64_t kMaxLength = int64_t{1} << 48;

// An op lists its attributes as its options, and the graph refuses any other. Its shape rule checks
// their values.
constexpr Option kAxis{"axis", TENON_OPTION_INT, nullptr, "The axis, counted from 0"};
constexpr Option kAxes{"axes", TENON_OPTION_INTS, nullptr, "The axes to reduce, ascending"};
constexpr Option kShape{"shape", TENON_OPTION_INTS, nullptr, "The result's shape"};
constexpr Option kDtype{"dtype", TENON_OPTION_INT, nullptr, "The result's tenon_dtype"};
constexpr Option kSize{"size", TENON_OPTION_INT, nullptr, "Rows in the table"};
constexpr Option kWide{"wide", TENON_OPTION_BOOL, "", "If present, it stays f32 under bf16"};

void require_inputs(Node node, size_t count);
// The input of an op that takes one.
Value only_input(Node node);
void require_real(Value value);
void require_same_dtype(Value a, Value b);
// Two inputs, of one real type.
void require_factors(Node node);
void require_rank(const char* what, const Shape& shape, int64_t rank);
void require_type(const char* what, Value value, tenon_dtype dtype, const Shape& shape);

// Each reads an attribute and checks it.
int64_t read_length(Node node, const char* name, int64_t least);
int64_t read_axis(Node node, int64_t rank);
Shape read_axes(Node node, int64_t rank);
Shape read_shape(Node node);
tenon_dtype read_dtype(Node node);

// With length 1 along `axes`.
Shape reduced_shape(Shape shape, const Shape& axes);
// The narrowest type that counts up to `limit`.
tenon_dtype index_dtype(int64_t limit);

Value view(Value x, const Shape& shape, int64_t offset, const Shape& strides);
// A product whose operands and result stay F32 under bf16.
Value wide_matmul(Value a, Value b, bool transpose_a, bool transpose_b);
// The gradient of max(x, axes).
Value max_gradient(Value x, const Shape& axes, Value dy);

inline Value no_gradient(Node /*node*/, const Values& /*dy*/, size_t /*input*/) { return {}; }

void offer_sources(const Registrar& registrar);
void offer_secure(const Registrar& registrar);
void offer_pointwise(const Registrar& registrar);
void offer_shapes(const Registrar& registrar);
void offer_indexing(const Registrar& registrar);
void offer_batched_indexing(const Registrar& registrar);
void offer_reductions(const Registrar& registrar);
void offer_products(const Registrar& registrar);
void offer_convolutions(const Registrar& registrar);
void offer_resampling(const Registrar& registrar);
void offer_patches(const Registrar& registrar);
void offer_pooling(const Registrar& registrar);
void offer_statistics(const Registrar& registrar);
void offer_recurrent(const Registrar& registrar);
void offer_attention(const Registrar& registrar);
void offer_similarity(const Registrar& registrar);
void offer_exchanges(const Registrar& registrar);

}  // namespace tenon::ops
