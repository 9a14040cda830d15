#include "codegen/padding.hpp"

#include <fmt/format.h>

#include "codegen/loop.hpp"

namespace tenon::cuda {

Part real_rows_part(Node node, Arguments& arguments) {
  const int64_t samples = node.input(0).elements();
  return {fmt::format("find_real_rows<{}, {}, {}>({}, {}, {}, {});\n", samples,
                      node.attrs().integer("tokens"), node.attrs().integer("group"),
                      arguments.pointer(node.input(0)),
                      node.inputs().size() > 1 ? arguments.pointer(node.input(1)) : "nullptr",
                      arguments.pointer(node.output(0)), arguments.pointer(node.output(1))),
          divide_up(samples, kThreads / 32)};
}

std::string real_tokens(Node loop, Arguments& arguments) {
  const Value lengths = loop.inputs().back();
  return fmt::format("(smaller(larger({0}[outer / {1}], 0), {2}) + {3} - 1) / {3} * {3}",
                     arguments.pointer(lengths), Loop(loop).outer_points() / lengths.elements(),
                     loop.attrs().integer("tokens"), loop.attrs().integer("group"));
}

// Padding lasts to the end of its sample.
std::string leave_if_padding(Node loop, const std::string& first, const std::string& last,
                             Arguments& arguments) {
  const Value flags = loop.inputs().back();
  const int64_t row = Loop(loop).outer_points() / flags.elements();
  return fmt::format("if (({0}) / {2} == ({1}) / {2} && {3}[({0}) / {4}] == 0) return;\n", first,
                     last, row * loop.attrs().integer("tokens"), arguments.pointer(flags), row);
}

}  // namespace tenon::cuda
