#include "clustering/search.hpp"

#include <cmath>

#include "loading/open_device.hpp"
#include "profile/hooks.hpp"
#include "runtime/transfers.hpp"

namespace tenon::clustering {
namespace {

// One of them is for the query itself.
constexpr int64_t kSpareCandidates = 21;
// Farther than any prepared row, and still finite.
constexpr double kFar = 1e30;

Node top_k(Value values, int64_t count) {
  return values.graph().emit("tenon.top_k", {values}, {{"count", count}});
}

Value take(Value values, Value places) {
  const Value tables = reshape(values, {values.dim(0), values.dim(1), 1});
  return reshape(emit("tenon.batched_gather", {tables, places}), places.shape());
}

Value last_column(Value x) { return slice(x, 1, x.dim(1) - 1, 1); }

// A scale beyond a float's range may still give distances within it.
std::vector<float> as_two_factors(double scale) {
  const auto within_range = [](double x) {
    return static_cast<float>(std::clamp(x, 0x1p-126, 0x1p127));
  };
  return {within_range(scale), within_range(scale / within_range(scale))};
}

}  // namespace

Search::Search(tenon_context* context, const Session& session, const MetricSpace& space,
               Window& base, Scoring scoring, int64_t tile, int64_t count)
    : space_(&space), base_(&base), scoring_(scoring), tile_(tile), count_(count) {
  const OwnedGraph graph(context);
  build(graph);
  program_ = session.compile(graph);
  profile::name_program(program_, "search");
}

std::string Search::name(const char* part) const {
  return text("neighbors/", static_cast<int>(scoring_), "/", part);
}

void Search::build(Graph graph) const {
  const Value numbers = state(graph, name("numbers"), TENON_I32, {tile_, 1});
  const Value queries = query_rows(graph, numbers);
  const Value next = base_->next(graph);
  const auto [scores, places] = pick(queries, less(next - 1, base_->numbers(graph)));

  // Merits are the squared distances, negated.
  Value indices = places + base_->first(graph);
  const Value counts = less(next - 1, indices) * (1 - equal(indices, numbers));
  Value merits =
      select(counts, -squared_differences(queries, gather(base_->rows(graph), places)), -kFar);
  const auto earlier = [&](const char* part, tenon_dtype dtype, int64_t width, double at_first) {
    return select(next, state(graph, name(part), dtype, {tile_, width}), at_first);
  };
  if (!base_->holds_all()) {
    merits = concat({earlier("merits", TENON_F32, count_, -kFar), merits}, 1);
    indices = concat({earlier("indices", TENON_I32, count_, 0), indices}, 1);
  }
  const Node best = top_k(merits, count_);
  const Value squares = abs(best.output(0));
  const Value farthest = last_column(squares);

  const bool none_passed_over = scoring_ == Scoring::kDirect || places.dim(1) == base_->held();
  Value floor = none_passed_over
                    ? full_like(farthest, kFar)
                    : nearest_passed_over(queries, last_column(scores), sqrt(farthest));
  if (!base_->holds_all()) {
    floor = minimum(floor, earlier("floor", TENON_F32, 1, kFar));
    assign(name("floor"), floor);
    assign(name("merits"), best.output(0));
  }
  const Value nearest = take(indices, best.output(1));
  if (!base_->holds_all()) assign(name("indices"), nearest);
  const Value scale = state(graph, name("scale"), TENON_F32, {1, 2});
  assign(name("final_indices"), cast(nearest, TENON_I64));
  assign(name("distances"),
         space_->distances(squares) * slice(scale, 1, 0, 1) * last_column(scale));
  assign(name("doubts"), less(maximum(floor, 0), farthest));
}

Value Search::query_rows(Graph graph, Value numbers) const {
  const Value base = base_->rows(graph);
  if (is_whole()) return base;
  if (base_->holds_all()) return gather(base, reshape(numbers, {tile_}));
  return state(graph, name("queries"), TENON_F32, {tile_, base.dim(1)});
}

Search::Candidates Search::pick(Value queries, Value is_new) const {
  const Value base = base_->rows(queries.graph());
  const int64_t held = base_->held();
  if (scoring_ == Scoring::kDirect) {
    const Node top = top_k(select(is_new, -squared_differences(queries, base), -kFar),
                           std::min(count_ + 1, held));
    return {{}, top.output(1)};
  }
  const Value offsets = select(is_new, reshape(squared_lengths(base), {held}) * -0.5, -kFar);
  Attrs attrs{{"count", std::min(count_ + kSpareCandidates, held)}};
  if (scoring_ == Scoring::kStrict) attrs.emplace_back("strict", true);
  const Node top = queries.graph().emit("tenon.top_products", {queries, base, offsets}, attrs);
  return {top.output(0), top.output(1)};
}

// As a squared distance. Only rows within `radius` of the query matter, which bounds their length.
Value Search::nearest_passed_over(Value queries, Value last_score, Value radius) const {
  const Value squares = squared_lengths(queries);
  const Value length = sqrt(squares);
  const Value longest = sqrt(max(squared_lengths(base_->rows(queries.graph())), {0}));
  const Value other = minimum(longest, length + radius);
  // The roundings of a long sum in fp32 add up as a random walk does.
  const double summing = (8 + std::sqrt(queries.dim(1))) * 0x1p-24;
  Value error = (length + other) * (length + other) * summing;
  // TF32 may cut each operand to 10 bits.
  if (scoring_ == Scoring::kRounded) error = error + length * other * 0x1p-9;
  return squares - 2 * (last_score + error);
}

void Search::load_queries(const Session& session, std::span<const int32_t> queries) const {
  std::vector<int32_t> numbers(queries.begin(), queries.end());
  numbers.resize(tile_, queries.back());
  session.write(name("numbers"), numbers);
  if (!base_->holds_all()) space_->points().load(numbers, session, name("queries"));
}

void Search::deliver(const Session& session, std::span<const int32_t> tile,
                     const Places& places) const {
  const bool is_one_run = tile.back() - tile.front() + 1 == std::ssize(tile);
  const auto copy = [&]<class T>(const char* part, T* table) {
    // Each download waits for the device, so scattered rows come together.
    const bool stops = places.device == nullptr && !is_one_run;
    const auto fetched = stops ? session.read<T>(name(part), tile_ * count_) : std::vector<T>();
    tensors::each_run(tile, [&](int64_t place, int64_t first, int64_t rows) {
      const size_t width = count_ * sizeof(T);
      const StatePart from{name(part), place * width, rows * width};
      T* const to = table + first * count_;
      if (places.device != nullptr) {
        places.device->copy(to, device_memory(session, from), from.bytes);
      } else if (stops) {
        std::copy_n(&fetched[place * count_], rows * count_, to);
      } else {
        read_part(session, from, to);
      }
    });
  };
  copy("final_indices", places.indices);
  copy("distances", places.distances);
}

std::vector<int32_t> Search::run(const Session& session, std::span<const int32_t> queries,
                                 const Places& places) const {
  std::vector<int32_t> in_doubt;
  session.write(name("scale"), as_two_factors(space_->scale()));
  while (!queries.empty()) {
    const auto tile = queries.first(std::min(tile_, std::ssize(queries)));
    queries = queries.subspan(tile.size());
    load_queries(session, tile);
    for (int64_t next = 0; next < space_->points().rows(); next += base_->held()) {
      base_->load(session, next);
      session.run(program_);
    }
    deliver(session, tile, places);
    const auto doubts = session.read<float>(name("doubts"), tile_);
    for (int64_t i = 0; i < std::ssize(tile); ++i) {
      if (doubts[i] != 0) in_doubt.push_back(tile[i]);
    }
  }
  return in_doubt;
}

}  // namespace tenon::clustering
