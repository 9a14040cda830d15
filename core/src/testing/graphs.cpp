// The calls of testing.h on graphs and devices.
#include "base/attrs_json.hpp"
#include "compiler/passes/lower.hpp"
#include "compiler/passes/primitives.hpp"
#include "model/builder.hpp"
#include "privacy/clipping/clip.hpp"
#include "tenon/testing.h"

using namespace tenon;

namespace {

Values values_of(tenon_value* const* values, size_t count, Value beside, const char* what) {
  require(count == 0 || values != nullptr, what, " are null");
  Values all(values, values + count);
  for (const Value value : all) {
    require(value.graph().get() == beside.graph().get(), what, " belong to another graph");
  }
  return all;
}

}  // namespace

const tenon_node* tenon_graph_node(const tenon_graph* graph, size_t index) {
  return graph != nullptr && index < graph->nodes.size() ? graph->nodes[index].get() : nullptr;
}

tenon_status tenon_node_describe_attrs(const tenon_node* node, const char** json) {
  return guard([&] {
    thread_local std::string described;
    described = describe_attrs(non_null(node, "the node").attrs)
                    .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
    non_null(json, "the place for the JSON") = described.c_str();
  });
}

tenon_status tenon_node_decompose(const tenon_node* node, tenon_value** outputs) {
  return guard([&] {
    const auto* definition = non_null(node, "the node").definition;
    if (definition == nullptr || definition->table.decompose == nullptr) {
      fail(TENON_ERROR_UNSUPPORTED, node->op, " has no decomposition");
    }
    std::ranges::copy(decompose(*node), &non_null(outputs, "the place for the outputs"));
  });
}

tenon_status tenon_device_route(const tenon_device* device, const tenon_node* node,
                                tenon_route* route) {
  return guard([&] {
    const tenon_device_interface& calls = non_null(device, "the device").calls;
    const auto* definition = non_null(node, "the node").definition;
    tenon_route& result = non_null(route, "the place for the route");
    if (runs_in_loops(*node, calls, TENON_PRECISION_FP32)) {
      result = TENON_ROUTE_LOOP;
    } else if (plugin_kernel(*device, *node) != nullptr ||
               calls.supports(calls.self, node, TENON_PRECISION_FP32) != 0) {
      result = TENON_ROUTE_KERNEL;
    } else {
      const bool decomposes = definition != nullptr && definition->table.decompose != nullptr;
      result = decomposes ? TENON_ROUTE_DECOMPOSITION : TENON_ROUTE_NONE;
    }
  });
}

int32_t tenon_device_records(const tenon_device* device) {
  return device != nullptr && device->calls.replay != nullptr ? 1 : 0;
}

tenon_status tenon_emit_clipping(const tenon_clipping* clipping, tenon_value** norms,
                                 tenon_value** sums) {
  return guard([&] {
    const tenon_clipping given = copy_sized(clipping, "the clipping");
    require(norms != nullptr && sums != nullptr, "a place for the results is null");
    require(given.max_norm > 0 && given.parameter_count > 0,
            "clipping needs a parameter, and a norm above 0");
    const tenon_precision precision =
        given.precision == TENON_PRECISION_DEFAULT ? TENON_PRECISION_FP32 : given.precision;
    require(precision == TENON_PRECISION_FP32 || precision == TENON_PRECISION_TF32 ||
                precision == TENON_PRECISION_BF16,
            "the clipping's precision is unknown");
    const Value losses = given.losses;
    const int64_t count = losses.dim(0);
    model::require_type(losses, TENON_F32, {count}, "the losses");
    model::require_type(given.counts, TENON_F32, {count}, "the counts");
    Values roots = values_of(given.samples, given.sample_count, losses, "the samples");
    roots.push_back(values_of(&given.counts, 1, losses, "the counts")[0]);
    for (const Value root : roots) require(root.dim(0) == count, "the samples differ in number");

    clipping::Separation separation(count, roots);
    if (const tenon_node* obstacle = separation.obstacle(losses, 1)) {
      fail(TENON_ERROR_INPUT, obstacle->op,
           " mixes a batch's samples, or has no privacy rule to show that it keeps them apart");
    }
    const Values parameters =
        values_of(given.parameters, given.parameter_count, losses, "the parameters");
    std::vector<clipping::Gradient> gradients;
    for (const Value sum : differentiate(losses, given.counts, parameters)) {
      gradients.push_back({sum, 0, text("parameter ", gradients.size())});
    }
    const auto clipped =
        clipping::clip(separation, gradients, given.counts, {given.max_norm, precision});
    *norms = clipped.norms.front().get();
    std::ranges::copy(handles(clipped.sums), sums);
  });
}
