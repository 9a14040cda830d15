#include "codegen/attention.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

namespace tenon::cuda {

// Rows are copied 16 bytes at a time, and a lane's share of them must fit in registers.
bool can_fuse_attention(Node node, const Target& target) {
  const Value q = node.input(0);
  return target.has_ampere_instructions() && q.dim(3) % 8 == 0 && q.dim(3) <= 128 &&
         q.dim(2) <= 1 << 16;
}

std::vector<Part> attention_parts(Node node, tenon_precision precision, Arguments& arguments) {
  const Value q = node.input(0);
  const int64_t tokens = q.dim(1);
  const int64_t heads = q.dim(2);
  const int64_t groups = node.input(1).dim(2);
  const int64_t row_bytes = divide_up(q.dim(3) * element_bytes(q.dtype()), 64) * 64;
  const int64_t tile = row_bytes > 256 ? 32 : 64;
  const double dropout = node.attrs().has("dropout") ? node.attrs().real("dropout") : 0;
  const auto input = [&](size_t index) { return arguments.pointer(node.input(index)); };
  const auto output = [&](size_t index) { return arguments.pointer(node.output(index)); };
  const std::string type =
      fmt::format("Attention<{}, {}, {}, {}, {}, {}, {}, {}, {}>", type_name(q.dtype()),
                  precision == TENON_PRECISION_FP32, tokens, heads, groups, q.dim(3), tile,
                  node.attrs().flag("causal"), dropout > 0);
  const std::string settings =
      fmt::format("{:a}F, {:a}F, {}, {}", static_cast<float>(node.attrs().real("scale")),
                  static_cast<float>(1 - dropout), input(3),
                  dropout > 0 ? arguments.pointer(node.inputs().back()) : "nullptr");
  const int64_t runs = divide_up(tokens, kThreads / 2);
  const auto launch = [&](const char* pass, int64_t owned, const std::vector<std::string>& given) {
    return Part{.code = fmt::format("{}(block, {}, {}).{}({});\n", type, owned, settings, pass,
                                    fmt::join(given, ", ")),
                .blocks = q.dim(0) * owned * runs,
                .shared_bytes = 4 * tile * (row_bytes + 16 + 4),
                .resident_blocks = row_bytes <= 128 ? 2 : 1};
  };
  if (node.op() == "tenon.attention") {
    return {launch("forward", heads, {input(0), input(1), input(2), output(0), output(1)})};
  }
  const std::string means = arguments.scratch("float", node.input(5).bytes());
  if (runs == 1 && q.dtype() == TENON_BF16 && (q.dim(3) == 32 || q.dim(3) == 64)) {
    Part whole = launch("backward", groups,
                        {input(0), input(1), input(2), input(4), input(5), input(6), output(0),
                         output(1), output(2), means});
    whole.shared_bytes += kThreads / 2 * (row_bytes + 16 + 2 * tile + 16);
    return {whole};
  }
  return {launch("for_queries", heads,
                 {input(0), input(1), input(2), input(4), input(5), input(6), output(0), means}),
          launch("for_keys", groups,
                 {input(0), input(1), input(2), input(5), input(6), means, output(1), output(2)})};
}

}  // namespace tenon::cuda
