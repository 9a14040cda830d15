// The functions of ranks.h.
#include <array>
#include <cmath>
#include <set>

#include "runtime/ranks/launcher.hpp"
#include "runtime/ranks/world.hpp"
#include "tenon/ranks.h"

namespace tenon::ranks {
namespace {

// Time for the others to meet the same error, so that it is shown once.
constexpr double kPatienceSeconds = 2;

struct Ending {
  int32_t exit_status;
  std::array<char, 4092> error;
};

void log_error(const std::string& whose, const char* error) {
  host->log(TENON_LOG_INFO, text("error", whose, ": ", error).c_str());
}

// The first error's status, else the highest.
int32_t conclude(const std::vector<Ending>& endings) {
  std::set<std::string> errors;
  for (const Ending& ending : endings) errors.insert(ending.error.data());
  const bool alike = errors.size() == 1;
  int32_t failure = 0;
  for (size_t rank = 0; rank < endings.size(); ++rank) {
    const char* error = endings[rank].error.data();
    if (*error == '\0' || errors.erase(error) == 0) continue;
    if (failure == 0) failure = endings[rank].exit_status;
    if (world().is_first()) log_error(alike ? "" : text(" on rank ", rank), error);
  }
  return failure != 0 ? failure : std::ranges::max(endings, {}, &Ending::exit_status).exit_status;
}

int32_t leave(int32_t exit_status, const char* error) {
  const tenon_world& calls = world().calls();
  Ending own{exit_status, {}};
  if (error != nullptr) std::string_view(error).copy(own.error.data(), own.error.size() - 1);
  // An exchange that is given up may still write here.
  static std::vector<Ending> endings(world().count());
  int32_t met = 0;
  const tenon_status status = calls.leave(calls.self, &own, sizeof(own), endings.data(),
                                          error != nullptr ? kPatienceSeconds : INFINITY, &met);
  if (status == TENON_OK && met != 0) {
    // First the errors, since a launcher may end every rank as soon as one has failed.
    exit_status = conclude(endings);
    calls.close(calls.self);
    return exit_status;
  }
  log_error(text(" on rank ", world().rank()),
            error != nullptr ? own.error.data() : host->last_error());
  calls.abort(calls.self, std::max(exit_status, 1));
  return std::max(exit_status, 1);
}

}  // namespace
}  // namespace tenon::ranks

using namespace tenon;

int32_t tenon_ranks_launched(void) {
  const std::string wanted = ranks::wanted_collectives();
  return ranks::read_launch().count > 1 || (!wanted.empty() && wanted != "none") ? 1 : 0;
}

int32_t tenon_ranks_index(void) {
  return ranks::world().is_joined() ? ranks::world().rank() : ranks::read_launch().rank;
}

tenon_status tenon_ranks_join(tenon_context* context) {
  return guard([&] { ranks::join(non_null(context, "the context")); });
}

int32_t tenon_ranks_leave(int32_t exit_status, const char* error) {
  guard([&] {
    if (ranks::world().is_joined()) {
      exit_status = ranks::leave(exit_status, error);
    } else if (error != nullptr) {
      ranks::log_error("", error);
    }
  });
  return exit_status;
}
