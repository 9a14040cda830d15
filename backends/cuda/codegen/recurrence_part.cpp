// Calls of device_code/recurrence.cuh.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "codegen/recurrence_plan.hpp"

namespace tenon::cuda {

Part recurrence_part(Node node, const Setting& setting, Arguments& arguments) {
  const RecurrencePlan plan(node, setting.precision, setting.target);
  const bool forward = plan.is_forward;
  const bool is_stepwise = goes_stepwise(node, setting.data_independent);
  // The product of a single step is at the workspace's start.
  const std::string given =
      is_stepwise
          ? arguments.scratch("float", 4 * plan.rows * plan.units * (forward ? plan.gates : 1))
          : "";
  Values buffers{node.input(0), node.input(1), node.input(3)};
  if (!forward) {
    const Value states = node.input(4).rank() == 3 ? node.input(4) : Value();
    buffers.insert(buffers.end(), {states, states ? node.input(5) : node.input(4)});
  }
  for (const Value output : node.outputs()) buffers.push_back(output);
  if (!forward && !node.output(1)) buffers.push_back(node.output());
  std::vector<std::string> pointers;
  for (const Value buffer : buffers)
    pointers.push_back(buffer ? arguments.pointer(buffer) : "nullptr");
  pointers.push_back(arguments.scratch("float", 4 * plan.rows * plan.units));

  std::string cell = node.attrs().string("cell");
  cell[0] = static_cast<char>(std::toupper(cell[0]));
  const std::string lengths = arguments.pointer(node.input(2));
  const auto call = [&](const std::string& layout, const std::string& rest) {
    return fmt::format("Recurrence<Cell::k{}, {}, {}, {}, {}, {}>({}, {}).{}({});\n", cell,
                       plan.rows, node.input(0).dim(1), plan.units, node.attrs().flag("reverse"),
                       layout, lengths, rest, forward ? "forward" : "backward",
                       fmt::join(pointers, ", "));
  };
  if (is_stepwise) {
    const int64_t down = divide_up(plan.rows, 16);
    const int64_t across = divide_up(plan.units, 64);
    return {call(fmt::format("Given, 64, {}, {}, 0", down, across),
                 fmt::format("nullptr, block, Given{{{}, int({})}}", given, arguments.turn())),
            down * across};
  }
  const std::string counters =
      plan.is_spread() ? arguments.counters(plan.down * plan.row_turns()) : "nullptr";
  return {.code = call(
              fmt::format("{}, {}, {}, {}, {}", plan.tiling.type(plan.depth(), setting.precision),
                          plan.tile_units, plan.down, plan.across, plan.kept_pitch()),
              counters + ", block"),
          .blocks = plan.down * plan.across,
          .shared_bytes = plan.shared_bytes(),
          .is_cooperative = plan.is_spread()};
}

}  // namespace tenon::cuda
