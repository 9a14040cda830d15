// Finds the runs of dependent launches that are quicker as one.
#include <ranges>
#include <set>

#include "codegen/chain.hpp"

namespace tenon::cuda {
namespace {

// What a launch adds to the costs of its parts. Fitted to small models on an H100.
constexpr int64_t kLaunchCycles = 4000;
// A longer chain would hold up the job while it compiles.
constexpr size_t kMostUnits = 24;

using Group = std::vector<size_t>;

// A unit's level is the last launch in which it can run without making the program longer. Levels
// that follow each other can become one launch.
class Levels {
 public:
  Levels(const std::vector<Unit>& units, const Setting& setting)
      : units_(units), setting_(setting), predecessors_(find_predecessors(units)) {
    heights_.resize(units.size());
    successors_.resize(units.size());
    for (size_t unit = units.size(); unit-- > 0;) {
      for (const size_t earlier : predecessors_[unit]) {
        heights_[earlier] = std::max(heights_[earlier], heights_[unit] + 1);
        successors_[earlier].push_back(unit);
      }
      waiting_.emplace(heights_[unit], unit);
    }
    for (size_t unit = 0; unit < units.size(); ++unit) {
      awaited_.push_back(predecessors_[unit].size());
      offer(unit);
    }
  }

  bool done() const { return waiting_.empty(); }

  // The next launch's chains. It also takes whatever else is ready, unless that would hold much
  // memory before it is needed.
  std::vector<Group> take_chains() {
    const int64_t due = waiting_.rbegin()->first;
    std::vector<Group> chains;
    for (int64_t saved = 0, height = due; --height >= 0;) {
      std::vector<Group> longer = chains_from(height);
      const int64_t saving = saving_of(longer);
      if (saving <= saved) break;
      saved = saving;
      chains = std::move(longer);
    }
    for (const size_t unit : std::exchange(ready_, {})) take(unit);
    for (const size_t unit : waiting_from(due)) take(unit);
    for (const size_t unit : std::views::join(chains)) take(unit);
    return chains;
  }

  Chain units_in(const Group& group) const {
    Chain chain;
    for (const size_t unit : group) chain.push_back(units_[unit]);
    return chain;
  }

 private:
  bool takes_much_memory(size_t unit) const {
    constexpr int64_t kMuch = 1 << 20;
    return heights_[unit] > 0 && units_[unit][0].output().bytes() > kMuch;
  }

  void offer(size_t unit) {
    if (awaited_[unit] == 0 && !takes_much_memory(unit)) ready_.push_back(unit);
  }

  void take(size_t unit) {
    if (waiting_.erase({heights_[unit], unit}) == 0) return;
    for (const size_t later : successors_[unit]) {
      --awaited_[later];
      offer(later);
    }
  }

  // Those of this height or more.
  Group waiting_from(int64_t height) const {
    const auto units = std::views::values(
        std::ranges::subrange(waiting_.lower_bound({height, 0}), waiting_.end()));
    return {units.begin(), units.end()};
  }

  std::vector<Group> chains_from(int64_t height) const {
    std::vector<Group> groups = linked_groups(predecessors_, waiting_from(height));
    std::erase_if(groups, [](const Group& group) { return group.size() == 1; });
    return groups;
  }

  // Zero if one of them cannot be a chain.
  int64_t saving_of(const std::vector<Group>& groups) const {
    int64_t together = 0;
    std::map<int64_t, int64_t> apart;  // by height
    for (const Group& group : groups) {
      if (group.size() > kMostUnits) return 0;
      const std::optional<int64_t> cycles = chain_cycles(units_in(group), setting_);
      if (!cycles) return 0;
      together = std::max(together, *cycles);
      for (const size_t unit : group) {
        int64_t& longest = apart[heights_[unit]];
        longest = std::max(longest, cycles_of(units_[unit], setting_));
      }
    }
    int64_t saving = -together - kLaunchCycles;
    for (const int64_t cycles : std::views::values(apart)) saving += cycles + kLaunchCycles;
    return saving;
  }

  const std::vector<Unit>& units_;
  Setting setting_;
  std::vector<std::vector<size_t>> predecessors_;
  std::vector<int64_t> heights_;  // by unit: the most units that must follow it
  std::vector<Group> successors_;
  std::vector<size_t> awaited_;                   // by unit: its predecessors that still wait
  std::set<std::pair<int64_t, size_t>> waiting_;  // heights and units
  Group ready_;                                   // to join the next launch
};

}  // namespace

std::vector<Chain> merge_chains(Plan plan, std::vector<Unit> units, const Setting& setting) {
  std::set<const tenon_node*> alone;  // the first nodes of the units that are in no chain
  std::set<const tenon_node*> generated;
  for (const Unit& unit : units) alone.insert(unit[0].get());
  for (const Node node : std::views::join(units)) generated.insert(node.get());
  std::vector<Unit> all = units;
  for (const Node node : plan.nodes()) {
    if (!generated.contains(node.get())) all.push_back({node});
  }
  std::ranges::stable_sort(all, {}, [&](const Unit& unit) { return plan.depth(unit[0]); });

  std::vector<Chain> chains;
  for (Levels levels(all, setting); !levels.done();) {
    for (const Group& group : levels.take_chains()) {
      Chain chain = levels.units_in(group);
      Unit firsts;
      for (const Unit& unit : chain) firsts.push_back(unit[0]);
      if (!plan.merge(firsts)) continue;
      for (const Node node : firsts) alone.erase(node.get());
      chains.push_back(std::move(chain));
    }
  }
  for (Unit& unit : units) {
    if (alone.contains(unit[0].get())) chains.push_back({std::move(unit)});
  }
  return chains;
}

}  // namespace tenon::cuda
