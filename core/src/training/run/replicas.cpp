#include "training/run/replicas.hpp"

#include <fmt/ranges.h>
#include <sodium.h>

#include <numeric>

#include "base/file.hpp"
#include "recipe/resolved.hpp"
#include "runtime/ranks/agreement.hpp"
#include "runtime/states.hpp"

namespace tenon::training {
namespace {

using ranks::world;

// Hashes stand for the files.
constexpr std::array kOwnToRank{"data.path", "data.test", "model.pretrained", "privacy.micro_batch",
                                "train.precision"};

std::vector<uint8_t> read_bytes(const Session& session, const std::string& state) {
  return session.read<uint8_t>(state, state_bytes(*session.get(), state));
}

}  // namespace

void require_same_recipe(const tenon_trainer& trainer) {
  if (!world().is_joined()) return;
  std::map<std::string, std::string> settings = recipe::flatten(trainer.recipe);
  for (const char* key : kOwnToRank) settings.erase(key);
  const bool is_private = trainer.task.job.privacy.has_value();
  if (!is_private) settings["the number of training rows"] = text(trainer.task.data.train.rows());
  settings["--dry-run"] = trainer.dry_run ? "given" : "absent";
  ranks::require_same(settings);
  if (!is_private) return;
  const std::vector<std::string> hashes = world().gather(trainer.data_hash.get());
  const auto odd = std::ranges::adjacent_find(hashes, std::not_equal_to());
  require(odd == hashes.end(), "all ranks must be given the same job, but the data of rank ",
          odd - hashes.begin() + 1, " is not that of rank 0");
}

void require_same_data(const tenon_trainer& trainer) {
  if (!world().is_joined()) return;
  const std::string frozen =
      trainer.task.job.pretrained ? trainer.base_hash : model::hash_tensors(constants_of(trainer));
  ranks::require_same(
      {{"the data's hash", trainer.data_hash.get()}, {"the frozen weights' hash", frozen}});
}

void share_checkpoint(tenon_trainer& trainer, privacy::Spent& spent) {
  if (!world().is_joined()) return;
  // Empty on rank 0, and where it has none.
  const auto share_file = [&](const char* name, bool exists) {
    std::string bytes;
    if (exists) bytes = files::MappedFile(trainer.folder.value().file(name)).bytes();
    world().broadcast(bytes);
    return world().is_first() ? "" : bytes;
  };
  if (const auto bytes = share_file(runs::kCheckpointFile, trainer.checkpoint.has_value());
      !bytes.empty()) {
    trainer.checkpoint = runs::parse_checkpoint(bytes, "rank 0's checkpoint");
  }
  if (auto bytes = share_file(runs::kFrozenFile, trainer.constants.has_value()); !bytes.empty()) {
    trainer.constants.emplace(files::SafetensorsFile("rank 0's frozen weights", std::move(bytes)));
  }
  trainer.first_step = world().from_first(trainer.first_step);
  spent.steps_done = world().from_first(spent.steps_done);
  spent.count = world().from_first(spent.count);
  spent.older_steps = world().from_first(spent.older_steps);
  spent.phases.resize(world().from_first(spent.phases.size()));
  world().broadcast(spent.phases.data(), spent.phases.size() * sizeof(PrivacyPhase));
}

void share_variables(const Session& session, const Plan& plan) {
  if (!plan.division.divides()) return;
  for (const auto& [name, variable] : plan.variables) {
    if (variable.is_constant) continue;
    std::vector<uint8_t> bytes = read_bytes(session, variable.state());
    world().broadcast(bytes.data(), bytes.size());
    session.write(variable.state(), bytes);
  }
}

void collect_sums(const Session& session, const Task& task, const Plan& plan) {
  if (!plan.division.divides()) return;
  if (task.is_secret(task.data.train)) {
    const std::string state = MetricSums::histogram_state(task.data.train);
    auto bins = session.read<int64_t>(state, privacy::histogram::kBins);
    world().sum(bins.data(), privacy::histogram::kBins, TENON_I64);
    if (!world().is_first()) std::ranges::fill(bins, 0);
    return session.write(state, bins);
  }
  for (const std::string& state : MetricSums::states(task.data.train, plan)) {
    auto sums = session.read<float>(state, state_bytes(*session.get(), state) / sizeof(float));
    const double given = world().is_first() ? 0 : std::accumulate(sums.begin(), sums.end(), 0.0);
    sums[0] += static_cast<float>(world().total(given));
    if (!world().is_first()) std::ranges::fill(sums, 0);
    session.write(state, sums);
  }
}

std::vector<std::string> compare_models(const Session& session, const Plan& plan) {
  if (!plan.division.divides()) return {};
  std::array<uint8_t, crypto_generichash_BYTES_MIN> digest{};
  crypto_generichash_state hash;
  crypto_generichash_init(&hash, nullptr, 0, digest.size());
  for (const auto& [name, variable] : plan.variables) {
    if (!variable.is_saved() || variable.is_constant) continue;
    const std::vector<uint8_t> bytes = read_bytes(session, variable.state());
    crypto_generichash_update(&hash, bytes.data(), bytes.size());
  }
  crypto_generichash_final(&hash, digest.data(), digest.size());
  std::vector<std::string> all = world().gather(fmt::format("{:02x}", fmt::join(digest, "")));
  if (std::ranges::count(all, all[0]) < world().count()) {
    host->log(TENON_LOG_WARNING, "the ranks' models have drifted apart; rank 0's is the one kept");
  }
  return all;
}

}  // namespace tenon::training
