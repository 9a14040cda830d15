#include "fuzz/targets.hpp"

#include "data/test_host.hpp"

namespace tenon::fuzz {

std::vector<Target> all_targets() {
  std::vector<Target> all{archive_target(),    hub_target(),       safetensors_target(),
                          checkpoint_target(), tokenizer_target(), config_target(),
                          graph_target()};
  for (const auto& group : {data_targets(), table_targets(), image_targets(), vector_targets()}) {
    all.insert(all.end(), group.begin(), group.end());
  }
  return all;
}

void feed(const Target& target, const std::string& input, const fs::path& folder) {
  // The readers that are linked directly need somewhere to send their warnings.
  static const tenon_host kSilent{.log = [](tenon_log_level, const char*) {}};
  host = &kSilent;
  fs::remove_all(folder);
  fs::create_directories(folder);
  target.read(input, folder);
}

bool accepts(const Target& target, const std::string& input, const fs::path& folder) {
  try {
    feed(target, input, folder);
    return true;
  } catch (const Error& error) {
    if (error.status() != TENON_ERROR_INPUT) throw;
    return false;
  }
}

void expect(bool condition, const char* promise) {
  if (!condition) throw std::logic_error(text("a broken promise: ", promise));
}

std::string write(const fs::path& path, const std::string& content) {
  data_test::write_file(path, content);
  return path;
}

std::vector<std::string> split_files(const std::string& input, size_t count) {
  std::vector<std::string> files(count);
  size_t start = 0;
  for (size_t i = 0; i < count && start <= input.size(); ++i) {
    const size_t end = std::min(input.find(kNextFile, start), input.size());
    files[i] = input.substr(start, end - start);
    start = end + kNextFile.size();
  }
  return files;
}

fs::path write_splits(const std::string& input, const fs::path& folder) {
  const std::vector<std::string> files = split_files(input, 2);
  write(folder / "train.csv", files[0]);
  if (!files[1].empty()) write(folder / "test.csv", files[1]);
  return folder;
}

void load(const std::string& source, const fs::path& path, data_test::Settings settings) {
  const data_test::Loaded loaded = data_test::load(source, path, std::move(settings));
  if (loaded.status != TENON_OK) throw Error(loaded.status, loaded.error);
  const Shape& inputs = loaded.train_inputs.shape;
  expect(!inputs.empty() && element_count(inputs) > 0, "an accepted set has values");
  if (loaded.train_targets.shape.empty()) return;
  // Of two files, it is the core that compares the rows.
  const bool from_one_file = loaded.train_targets.origin == loaded.train_inputs.origin;
  expect(!from_one_file || loaded.train_targets.shape[0] == inputs[0], "each row has a target");
  if (loaded.classes.empty()) return;
  for (const int32_t label : loaded.train_targets.values<int32_t>()) {
    expect(label >= 0 && label < std::ssize(loaded.classes), "each label is a named class");
  }
}

}  // namespace tenon::fuzz
