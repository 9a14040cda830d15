// Picks the command, and turns its outcome into an exit status.
#include <fmt/format.h>

#include <csignal>

#include "commands.hpp"
#include "console.hpp"
#include "signals.hpp"
#include "tenon/ranks.h"

namespace tenon::app {
namespace {

enum ExitStatus { kDone = 0, kFailed = 1, kBadInput = 2, kDeviceUnavailable = 3 };

std::string overview(const std::vector<Command>& commands) {
  std::string help =
      "Tenon trains neural networks and clusters embeddings, on whichever device this machine "
      "has.\n\n"
      "Usage: tenon COMMAND [OPTION...]\n\nCommands:\n";
  for (const Command& command : commands) {
    help += fmt::format("  {:<22}{}\n", text(command.name, " ", command.operands), command.summary);
  }
  return help +
         "\nStart with 'tenon train mnist --data sample', which needs no network.\n"
         "'tenon COMMAND --help' lists a command's options; 'tenon --version' gives the "
         "version.\n\n"
         "Exit status: 0 done, 2 bad input or usage, 3 device unavailable,\n"
         "75 stopped by a signal with a checkpoint saved, 1 anything else.";
}

// Takes the command's name, of one word or two, off the front of `words`.
const Command& take_command(const std::vector<Command>& commands, Words& words) {
  const std::string first = words[0];
  const std::string both = words.size() > 1 ? first + " " + words[1] : first;
  const bool asks_group = both == first + " --help" || both == first + " -h";
  Words names;
  for (const Command& command : commands) {
    const std::string name = command.name;
    if (name == first || name == both || (asks_group && name.starts_with(first + " "))) {
      words.erase(words.begin(), words.begin() + (name != first && name == both ? 2 : 1));
      return command;
    }
    names.push_back(name);
  }
  require(!first.starts_with('-'), "the command comes first, before '", first,
          "'. See 'tenon --help'.");
  // A command that only lacks its first word comes before any near miss.
  const std::string in_group = "data " + first;
  std::string hint = suggest(std::ranges::count(names, in_group) > 0 ? in_group : first, names);
  if (hint.empty()) hint = suggest(both, names);
  if (hint.empty()) hint = suggest(in_group, names);
  fail(TENON_ERROR_INPUT, "unknown command '", first == "data" ? both : first, "'.", hint,
       " See 'tenon --help'.");
}

// Under mpirun or srun. Gives whether this rank has a part in the command.
bool takes_part(const Words& words) {
  const std::string command = words.empty() ? "" : words[0];
  if (command == "devices") return true;
  if (tenon_ranks_index() != 0) keep_quiet();
  const bool trains = command == "train" || command == "audit";
  if (!trains && command != "cluster") {
    print_note(
        "note: only train, audit and cluster use several ranks, so rank 0 runs this alone. With "
        "TENON_COLLECTIVES=none every process runs its own.");
    return tenon_ranks_index() == 0;
  }
  // The flags are checked once the ranks have joined, but MPI may print or be signalled before.
  const auto has = [&](const std::string& flag) {
    return std::ranges::any_of(words, [&](const std::string& word) {
      return word == flag || word.starts_with(flag + "=");
    });
  };
  if (has("--json")) reserve_output_for_results();
  if (trains && has("--out")) catch_stop_signals();
  check(tenon_ranks_join(Context().get()));
  return true;
}

ExitStatus dispatch(Words words) {
  if (tenon_ranks_launched() != 0 && !takes_part(words)) return kDone;
  const std::vector<Command> commands = {
      train_command(),   eval_command(),    predict_command(),   embed_command(),
      export_command(),  cluster_command(), neighbors_command(), pairwise_command(),
      devices_command(), plugins_command(), fetch_command(),     privacy_command(),
      audit_command(),   compare_command(), bench_command(),     check_command()};
  if (words.empty()) {
    print_note(overview(commands));
    return kBadInput;
  }
  if (words[0] == "help") {
    words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words[0] == "--help" || words[0] == "-h") {
    print_line(overview(commands));
    return kDone;
  }
  if (words[0] == "--version") {
    print_line(text("tenon ", tenon_version(), " (plugin ABI ", host->abi_major, ".",
                    host->abi_minor, ")"));
    return kDone;
  }
  const Command& command = take_command(commands, words);
  const Arguments arguments(command, words);
  if (arguments.has("help")) {
    print_line(help_for(command));
    return kDone;
  }
  if (arguments.has("json")) reserve_output_for_results();
  command.run(arguments);
  return kDone;
}

void print_message(void* /*user*/, tenon_log_level level, const char* message) {
  print_note(text(level == TENON_LOG_WARNING ? "warning: " : "", message));
}

ExitStatus run(const Words& words) {
  // A job must still save its results when the reader of its output has left.
  std::signal(SIGPIPE, SIG_IGN);
  host = tenon_get_host();
  tenon_set_logger(print_message, nullptr);
  ExitStatus exit_status = kDone;
  const tenon_status status = guard([&] { exit_status = dispatch(words); });
  if (status == TENON_OK) return exit_status;
  exit_status = status == TENON_ERROR_UNAVAILABLE ? kDeviceUnavailable : kFailed;
  finish(status == TENON_ERROR_INPUT ? kBadInput : exit_status,
         std::string(host->last_error()).c_str());
}

}  // namespace
}  // namespace tenon::app

int main(int argc, char** argv) {
  tenon::app::explain_bus_errors();
  tenon::app::finish(tenon::app::run({argv + 1, argv + argc}));
}
