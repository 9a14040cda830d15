#include "signals.hpp"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <initializer_list>
#include <string_view>

namespace tenon::app {
namespace {

std::atomic<const char*> received = nullptr;
static_assert(decltype(received)::is_always_lock_free);

void note(int signal) {
  received = signal == SIGINT ? "SIGINT" : signal == SIGTERM ? "SIGTERM" : "SIGUSR1";
}

// The signal comes again when this returns, and then ends the process.
void explain_bus_error(int /*signal*/) {
  constexpr std::string_view kMessage =
      "error: a mapped file was cut short, or could not be read, while the job was using it. Do "
      "not save over a job's data or weights; a run goes on from its checkpoint with --resume\n";
  [[maybe_unused]] const ssize_t written = write(STDERR_FILENO, kMessage.data(), kMessage.size());
}

}  // namespace

void explain_bus_errors() {
  struct sigaction action{};
  action.sa_handler = explain_bus_error;
  action.sa_flags = static_cast<int>(SA_RESETHAND);
  sigaction(SIGBUS, &action, nullptr);
}

void catch_stop_signals() {
  for (const int signal : {SIGTERM, SIGUSR1, SIGINT}) {
    struct sigaction action{};
    action.sa_handler = note;
    action.sa_flags = static_cast<int>(SA_RESTART | (signal == SIGINT ? SA_RESETHAND : 0));
    sigaction(signal, &action, nullptr);
  }
  // Past a limit on file sizes, a write then fails as on a full disk.
  std::signal(SIGXFSZ, SIG_IGN);
}

const char* stop_signal() { return received; }

}  // namespace tenon::app
