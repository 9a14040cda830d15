// Writes a loop, as its layout spreads it.
#include <fmt/format.h>

#include "codegen/body.hpp"
#include "codegen/layout.hpp"
#include "codegen/padding.hpp"

namespace tenon::cuda {
namespace {

// Of a sweep. Measured on an H100, with the batch norms of a ResNet.
constexpr int64_t kTripsAhead = 2;

// Noise that only outer stores need, and what follows from it, is left to the thread that stores.
std::vector<bool> find_put_off(const Loop& loop) {
  std::vector<bool> feeds_inner(loop.size());
  for (int32_t i = loop.size(); i-- > 0;) {
    for (const int32_t operand : loop[i].operands) {
      if (operand < 0) continue;
      if (feeds_inner[i] || loop.is_inner(i) || loop.is_reduction(i)) feeds_inner[operand] = true;
    }
  }
  std::vector<bool> put_off(loop.size());
  for (int32_t i = 0; i < loop.size(); ++i) {
    const auto follows = [&](int32_t operand) { return operand >= 0 && put_off[operand]; };
    put_off[i] =
        !feeds_inner[i] && (loop.is_secure(i) || std::ranges::any_of(loop[i].operands, follows));
  }
  return put_off;
}

// Threads past the end repeat the last point and drop their results, so that all of them reach
// every barrier and no load waits behind a branch.
class Writer {
 public:
  Writer(Node node, const Setting& setting, Arguments& arguments)
      : loop_(node),
        layout_(loop_, setting),
        slice_(setting.slice),
        put_off_(find_put_off(loop_)),
        arguments_(arguments),
        body_(loop_, layout_.width, arguments, code_) {}

  Part write() && {
    const bool rows = layout_.along_rows;
    add("const unsigned outer_thread = threadIdx.x {1} {0}, inner_thread = threadIdx.x {2} {0};\n",
        rows ? layout_.inner_threads : layout_.outer_threads(), rows ? '/' : '%', rows ? '%' : '/');
    locate_outer();
    add("const Index trips = {};\n", trip_count());
    prefetch_put_off();
    const int32_t passes = loop_.passes();
    for (int32_t pass = 0; pass < passes; ++pass) write_pass(pass, pass + 1 == passes);
    add("if (inner_thread == 0) {{\n");
    body_.store(false, "outer_inside");
    add("}}\n}}\n");
    constexpr int64_t kLargestTotal = 16;
    return {std::move(code_), layout_.blocks(),
            layout_.inner_threads > 1 ? kThreads * kLargestTotal : 0,
            layout_.sweeps ? kSweepingBlocks : 0};
  }

 private:
  struct Total {
    std::string name;
    std::string type;
    int64_t bytes;
  };

  template <class... Values>
  void add(fmt::format_string<Values...> pattern, Values&&... values) {
    code_ += fmt::format(pattern, std::forward<Values>(values)...);
  }

  void locate(const char* name, const std::string& unit, int64_t units, int64_t reach, bool wide) {
    add("const bool {0}_inside = {1};\nconst Index {0} = ({0}_inside ? {2} : {3}) * {4};\n", name,
        reach == units ? "true" : text(unit, " < ", units), unit, units - 1,
        wide ? layout_.width : 1);
  }

  // In a slice, the block goes through all groups, and never past its own rows.
  void locate_outer() {
    const std::string unit = text("Index(group) * ", layout_.outer_threads(), " + outer_thread");
    if (!slice_) {
      add("{{\nconst unsigned group = block / {0}, share = block % {0};\n", layout_.shares);
      if (skips(loop_.node(), "rows")) {
        const int64_t points = layout_.outer_threads() * (layout_.along_rows ? 1 : layout_.width);
        const std::string first = text("Index(group) * ", points);
        code_ += leave_if_padding(loop_.node(), first, text(first, " + ", points - 1), arguments_);
      }
      locate("outer", unit, layout_.outer_units, layout_.groups() * layout_.outer_threads(),
             !layout_.along_rows);
      return;
    }
    const int64_t width = layout_.along_rows ? 1 : layout_.width;
    add("#pragma unroll 4\nfor (unsigned group = 0, share = 0; group < {}; ++group) {{\n"
        "const Index first = Index(block) * {}, unit = {};\n"
        "const bool outer_inside = unit < {} && first + unit < {};\n"
        "const Index outer = (outer_inside ? first + unit : first) * {};\n",
        layout_.groups(), layout_.outer_units, unit, layout_.outer_units,
        loop_.outer_points() / width, width);
  }

  std::string trip_count() const {
    if (slice_ || !skips(loop_.node(), "sample_depth")) return text(layout_.trips());
    const int64_t in_a_trip =
        layout_.inner_threads * layout_.shares * (layout_.along_rows ? layout_.width : 1);
    return fmt::format("larger<Index>(({} + {}) / {}, 1)", real_tokens(loop_.node(), arguments_),
                       in_a_trip - 1, in_a_trip);
  }

  void locate_inner(std::string trip) {
    if (layout_.sweeps) trip = text("(trips - 1 - ", trip, ")");
    locate("inner",
           fmt::format("({} * {} + share) * {} + inner_thread", trip, layout_.shares,
                       layout_.inner_threads),
           layout_.inner_units, layout_.trips() * layout_.shares * layout_.inner_threads,
           layout_.along_rows);
  }

  // A thread's own loads, within its registers, are too few to keep the memory busy.
  void announce(const std::string& trip) {
    add("{{\n");
    locate_inner(trip);
    body_.announce_inner_loads();
    add("}}\n");
  }

  void prefetch_put_off() {
    for (int32_t i = 0; i < loop_.size(); ++i) {
      if (!loop_.is_secure(i) || !put_off_[i] || !loop_.reduces()) continue;
      add("prefetch({});\n", arguments_.pointer(loop_.memory(i)));
    }
  }

  void write_pass(int32_t pass, bool last) {
    std::vector<int32_t> reductions;
    std::vector<Total> totals;
    for (int32_t i = 0; i < loop_.size(); ++i) {
      if (loop_.is_reduction(i) && loop_.level(i) == pass + 1) {
        reductions.push_back(i);
        declare_totals(i, totals);
      } else if (!loop_.is_inner(i) && !loop_.is_store(i) && loop_.level(i) <= pass &&
                 !put_off_[i]) {
        body_.value(i);
      }
    }

    // With a single trip, inner values stay in their registers from pass to pass.
    const int64_t trips = layout_.trips();
    if (trips > 1) {
      constexpr int32_t kShortBody = 40;
      const int64_t ahead = layout_.sweeps ? kTripsAhead : 0;
      for (int64_t trip = 1; trip < ahead; ++trip)
        announce(text("smaller<Index>(", trip, ", trips - 1)"));
      add("#pragma unroll {}\nfor (Index trip = 0; trip < trips; ++trip) {{\n",
          loop_.size() <= kShortBody ? 4 : std::max<int64_t>(ahead, 1));
      if (ahead > 0) announce(text("smaller<Index>(trip + ", ahead, ", trips - 1)"));
    }
    if (trips > 1 || pass == 0) locate_inner(trips > 1 ? "trip" : "0");
    for (const int32_t i : reductions) accumulate(i);
    if (last) body_.store(true, "outer_inside && inner_inside");
    if (trips > 1) {
      add("}}\n");
      body_.forget_inner_values();
    }
    combine(totals);
    if (layout_.shares > 1) collect_shares(totals);
  }

  static std::string total_name(int32_t i, int64_t l) { return text("total", i, "_", l); }
  int64_t total_count(int32_t i) const { return body_.varies(i) ? layout_.width : 1; }

  void declare_totals(int32_t i, std::vector<Total>& totals) {
    const tenon_opcode opcode = loop_[i].opcode;
    const tenon_dtype dtype = loop_[loop_[i].operands[0]].dtype;
    const bool places = opcode == TENON_LOOP_REDUCE_ARGMAX;
    const char* kind = opcode == TENON_LOOP_REDUCE_SUM ? "Sum" : places ? "ArgMax" : "Max";
    Lanes results;
    for (int64_t l = 0; l < total_count(i); ++l) {
      totals.push_back({total_name(i, l), text(kind, "<", type_name(dtype), ">"),
                        element_bytes(dtype) * (places ? 2 : 1)});
      add("{} {};\n", totals.back().type, totals.back().name);
      results.push_back(total_name(i, l) + ".result()");
    }
    body_.bind(i, results);
  }

  void accumulate(int32_t i) {
    const Lanes& terms = body_.value(loop_[i].operands[0]);
    const bool rows = layout_.along_rows;
    for (int64_t l = 0; l < (rows ? layout_.width : total_count(i)); ++l) {
      add("if (inner_inside) {}.add({}, inner + {});\n", total_name(i, rows ? 0 : l),
          lane(terms, l), rows ? l : 0);
    }
  }

  void combine(const std::vector<Total>& totals) {
    if (layout_.inner_threads == 1) return;
    for (const Total& total : totals) {
      add("combine<{}, {}>({});\n", layout_.along_rows ? 1 : layout_.outer_threads(),
          layout_.inner_threads, total.name);
    }
  }

  void collect_shares(const std::vector<Total>& totals) {
    std::string merges;
    const int64_t threads = layout_.outer_threads();
    for (const Total& total : totals) {
      const std::string slot = text(
          arguments_.scratch(total.type, total.bytes * layout_.groups() * layout_.shares * threads),
          " + outer_thread + ", threads);
      add("if (inner_thread == 0) *({} * block) = {};\n{} = {{}};\n", slot, total.name, total.name);
      merges += fmt::format("{}.merge(written_by_other_block({} * (block - share + other)));\n",
                            total.name, slot);
    }
    add("if (!is_last_to_arrive({0} + group, {1})) return;\n#pragma unroll 4\n"
        "for (unsigned other = inner_thread; other < {1}; other += {2}) {{\n{3}}}\n",
        arguments_.counters(layout_.groups()), layout_.shares, layout_.inner_threads, merges);
    combine(totals);
  }

  Loop loop_;
  Layout layout_;
  std::optional<Slice> slice_;
  std::vector<bool> put_off_;
  Arguments& arguments_;
  std::string code_;
  Body body_;
};

}  // namespace

Part loop_part(Node loop, const Setting& setting, Arguments& arguments) {
  return Writer(loop, setting, arguments).write();
}

}  // namespace tenon::cuda
