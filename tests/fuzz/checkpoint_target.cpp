// A checkpoint, both as it is and with its lengths and checksum made right.
#include <sodium.h>

#include <array>

#include "fuzz/targets.hpp"
#include "training/folder/checkpoint.hpp"

namespace tenon::fuzz {
namespace {

std::string seal(const std::string& header, const std::string& states) {
  const std::array<uint64_t, 3> prefix{1, header.size(), states.size()};
  const std::string content =
      text("TENONCKP", std::string_view(reinterpret_cast<const char*>(&prefix), sizeof(prefix)),
           header, states);
  std::array<uint8_t, 32> digest{};
  crypto_generichash(digest.data(), digest.size(), reinterpret_cast<const uint8_t*>(content.data()),
                     content.size(), nullptr, 0);
  return content + std::string(digest.begin(), digest.end());
}

Seeds seeds() {
  runs::Checkpoint checkpoint;
  checkpoint.settings = {{"optimizer.lr", "0.1"}};
  checkpoint.history.epochs = {{.number = 1, .step = 4, .extra = {{"nmi", INFINITY}}}};
  checkpoint.history.steps_done = 5;
  checkpoint.ledger = {{0.01, 1.1, 5}};
  checkpoint.states = {{"0.weight", "12345678"}, {"job/step", "abcdefgh"}};
  checkpoint.best_weights = "best";
  std::string path = fs::temp_directory_path() / "tenon-seed-XXXXXX";
  expect(mkdtemp(path.data()) != nullptr, "there is a folder for temporary files");
  runs::write_checkpoint(path + "/seed", checkpoint);
  const std::string file = data_test::read_file(path + "/seed");
  fs::remove_all(path);
  const size_t header = file.find("{\"");
  const size_t states = file.find("12345678");
  return {file, file.substr(header, states - header) + kNextFile + "12345678abcdefghbest"};
}

// An input that starts as JSON does is a header and the states.
void read(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> parts = split_files(input, 2);
  const std::string file = input.starts_with('{') ? seal(parts[0], parts[1]) : input;
  const runs::Checkpoint found = runs::read_checkpoint(write(folder / "checkpoint", file));
  size_t bytes = found.best_weights.size();
  for (const auto& [name, state] : found.states) bytes += state.size();
  expect(bytes < file.size(), "the states come from the file");
  expect(found.history.steps_done >= 0, "no count is negative");
}

}  // namespace

Target checkpoint_target() { return {"checkpoint", seeds, read}; }

}  // namespace tenon::fuzz
