#include "runtime/ranks/world.hpp"

#include <numeric>

#include "registry/loading/library.hpp"
#include "registry/loading/loader.hpp"
#include "registry/shield.hpp"
#include "runtime/ranks/launcher.hpp"

namespace tenon::ranks {
namespace {

World& own_world() {
  static World joined;
  return joined;
}

std::string find_world(tenon_context& context) {
  const std::string folder = install_root() + "/lib/tenon/collectives";
  std::string reasons;
  for (const std::string& file : library_files(folder)) {
    if (guard([&] { context.load_plugin(file); }) != TENON_OK) {
      reasons += text(host->last_error(), "\n");
    }
  }
  const auto& offerings = context.registry.collectives;
  const auto wanted = offerings.find(wanted_collectives());
  if (wanted != offerings.end() && wanted->second.table.open_world != nullptr) {
    return wanted->first;
  }
  for (const auto& [name, offering] : offerings) {
    if (offering.table.open_world != nullptr) return name;
  }
  fail(TENON_ERROR_UNAVAILABLE, "several ranks need MPI, and no plugin in ", folder, " offers it\n",
       reasons,
       "Load your site's MPI module, or set TENON_COLLECTIVES=none to run each process on its own");
}

}  // namespace

World::World(Offerings<tenon_collectives> offerings, const std::string& name)
    : name_(name), offerings_(std::move(offerings)) {
  const Offering<tenon_collectives>& offering = offerings_.at(name);
  call_plugin("open_world",
              [&] { return offering.table.open_world(offering.self.get(), &calls_); });
  require(calls_.sum && calls_.broadcast && calls_.gather && calls_.leave && calls_.close &&
              calls_.abort,
          "the world of the collectives '", name_, "' lacks a required callback");
  calls_ = shielded(calls_);
}

void World::sum(void* values, int64_t count, tenon_dtype dtype) const {
  if (is_joined()) check(calls_.sum(calls_.self, values, count, dtype));
}

void World::broadcast(void* memory, size_t bytes, int32_t from) const {
  if (is_joined()) check(calls_.broadcast(calls_.self, memory, bytes, from));
}

void World::broadcast(std::string& bytes) const {
  bytes.resize(from_first(bytes.size()));
  broadcast(bytes.data(), bytes.size());
}

std::vector<std::string> World::gather(const std::string& own) const {
  if (!is_joined()) return {own};
  const std::vector<size_t> sizes = gather(own.size());
  std::string padded = own;
  padded.resize(std::ranges::max(sizes));
  std::string all(padded.size() * count(), '\0');
  check(calls_.gather(calls_.self, padded.data(), padded.size(), all.data()));
  std::vector<std::string> texts(count());
  for (size_t i = 0; i < texts.size(); ++i) texts[i] = all.substr(i * padded.size(), sizes[i]);
  return texts;
}

double World::total(double own) const {
  const std::vector<double> all = gather(own);
  return std::accumulate(all.begin(), all.end(), 0.0);
}

const World& world() { return own_world(); }

void join(tenon_context& context) {
  require(!world().is_joined(), "this process has joined its ranks already");
  const std::string name = find_world(context);
  own_world() = World(context.registry.collectives, name);
  const Launch launch = read_launch();
  if (world().count() == launch.count || *launch.variable == '\0') return;
  fail(TENON_ERROR_UNAVAILABLE, launch.count, " ranks were launched (", launch.variable, "), but ",
       world().name(), " joins ", world().count(),
       ". Give srun --mpi=pmix, or use the mpirun that belongs to the MPI library in use. "
       "TENON_COLLECTIVES=none runs each process on its own");
}

}  // namespace tenon::ranks
