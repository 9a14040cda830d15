// Where values come from, and where they go.
#include "compiler/ops/rules.hpp"

namespace tenon::ops {
namespace {

constexpr Option kName{"name", TENON_OPTION_TEXT, nullptr, "The state's name"};
constexpr Option kValue{"value", TENON_OPTION_REAL, nullptr,
                        "A real for a real type, else an integer"};

void require_name(Node node) { require(!node.attrs().string("name").empty(), "'name' is empty"); }

tenon_type declared_type(Node node) {
  require_inputs(node, 0);
  return make_type(read_dtype(node), read_shape(node));
}

Types infer_state(Node node) {
  require_name(node);
  return {declared_type(node)};
}

Types infer_assign(Node node) {
  require_inputs(node, 1);
  require_name(node);
  return {};
}

Types infer_constant(Node node) {
  const tenon_type type = declared_type(node);
  if (is_real(type.dtype)) {
    node.attrs().real("value");
    return {type};
  }
  const int64_t value = node.attrs().integer("value");
  const bool fits =
      type.dtype == TENON_I64 ||
      (type.dtype == TENON_I32 ? std::in_range<int32_t>(value) : std::in_range<uint8_t>(value));
  require(fits, value, " does not fit in ", dtype_name(type.dtype));
  return {type};
}

Types infer_iota(Node node) {
  const tenon_type type = declared_type(node);
  read_axis(node, std::max(type.rank, 1));
  return {type};
}

}  // namespace

void offer_sources(const Registrar& registrar) {
  registrar.op(
      {"tenon.state", "A named state, as it was when the program started", {kName, kDtype, kShape}},
      {infer_state});
  registrar.op({"tenon.assign", "Gives a state its value for when the program ends", {kName}},
               {infer_assign});
  registrar.op({"tenon.constant", "One number everywhere", {kDtype, kShape, kValue}},
               {infer_constant});
  registrar.op({"tenon.iota", "Each element's coordinate along an axis", {kDtype, kShape, kAxis}},
               {infer_iota});
}

}  // namespace tenon::ops
