#include "runtime/ranks/balance.hpp"

#include <charconv>
#include <cmath>
#include <cstdlib>

#include "base/stopwatch.hpp"
#include "runtime/ranks/team.hpp"

namespace tenon::ranks {
namespace {

// A device's speed depends on its share, so the second round times the shares of the first.
constexpr int kRounds = 2;
constexpr double kTrialSeconds = 0.05;

std::vector<double> parse_shares(const std::string& given) {
  std::vector<double> weights;
  bool valid = true;
  for (const std::string& word : split_text(given, ',')) {
    double& weight = weights.emplace_back();
    const auto parsed = std::from_chars(word.data(), word.data() + word.size(), weight);
    valid &= parsed.ec == std::errc() && *parsed.ptr == '\0' && weight >= 0 && weight <= 1e9;
  }
  require(valid && std::ssize(weights) == world().count() && std::ranges::max(weights) > 0,
          "TENON_SHARES is '", given, "', but it takes ", world().count(),
          " numbers from 0 to 1e9, one for each rank and not all 0, with only commas between");
  return weights;
}

std::vector<double> mean_by_kind(const Team& team, const std::vector<double>& speeds) {
  std::map<std::string, std::pair<double, int>> kinds;
  for (size_t rank = 0; rank < speeds.size(); ++rank) {
    auto& [sum, count] = kinds[team.members()[rank].kind];
    sum += speeds[rank];
    ++count;
  }
  std::vector<double> means;
  for (const Member& member : team.members()) {
    means.push_back(kinds[member.kind].first / kinds[member.kind].second);
  }
  return means;
}

}  // namespace

Division balance(const tenon_device& device, int64_t total, const Trial& trial) {
  if (!device.team) return {};
  const char* variable = std::getenv("TENON_SHARES");
  std::string given = variable != nullptr ? variable : "";
  world().broadcast(given);
  if (!given.empty()) return {world().rank(), parse_shares(given)};

  Division division(world().rank(), std::vector<double>(world().count(), 1));
  for (int round = 0; trial && device.team->is_mixed() && round < kRounds; ++round) {
    const int64_t samples = division.share(total, 2).count;
    const double speed = static_cast<double>(samples) / trial(samples);
    division = {world().rank(), mean_by_kind(*device.team, world().gather(speed))};
  }
  return division;
}

double time_work(const std::function<void(int64_t runs)>& work) {
  work(1);
  // The ranks start together, since they may compete for a device or for memory's bandwidth.
  world().any(false);
  double least = INFINITY;
  const Stopwatch whole;
  for (int64_t runs = 1; runs == 1 || whole.seconds() < kTrialSeconds; runs = 4) {
    const Stopwatch watch;
    work(runs);
    least = std::min(least, watch.seconds() / static_cast<double>(runs));
  }
  return least;
}

double time_program(const Session& session, tenon_program* program) {
  return time_work([&](int64_t runs) {
    session.run(program, runs);
    session.wait();
  });
}

}  // namespace tenon::ranks
