// The fuzz targets. Each hands any bytes to one of the product's readers, as a user's file would
// be.
#pragma once

#include <functional>

#include "data/fixtures.hpp"

namespace tenon::fuzz {

namespace fs = std::filesystem;
using Seeds = std::vector<std::string>;

struct Target {
  std::string name;
  // Valid files.
  Seeds (*seeds)();
  // Returns if the input is accepted, and throws Error with TENON_ERROR_INPUT if it is refused.
  // `folder` is empty.
  void (*read)(const std::string& input, const fs::path& folder);
};

std::vector<Target> all_targets();
std::vector<Target> data_targets();
std::vector<Target> table_targets();
std::vector<Target> image_targets();
std::vector<Target> vector_targets();
Target safetensors_target();
Target checkpoint_target();
Target archive_target();
Target hub_target();
Target tokenizer_target();
Target config_target();
Target graph_target();

// For GoogleTest.
inline void PrintTo(const Target& target, std::ostream* out) { *out << target.name; }

// Empties the folder, and reads.
void feed(const Target& target, const std::string& input, const fs::path& folder);
// Whether the input is accepted. Any exception that it lets through is a finding.
bool accepts(const Target& target, const std::string& input, const fs::path& folder);

// Reports a finding unless `condition` holds.
void expect(bool condition, const char* promise);

// Little-endian.
template <class Number>
std::string packed(const std::vector<Number>& numbers) {
  return {reinterpret_cast<const char*>(numbers.data()), numbers.size() * sizeof(Number)};
}

// Gives the file's path.
std::string write(const fs::path& path, const std::string& content);

// One input stands for several files, with this between them.
inline const std::string kNextFile = "\n--\n";
// At least `count` files; those that the input lacks are empty.
std::vector<std::string> split_files(const std::string& input, size_t count);
// As train.csv and, if there is a second file, test.csv. Gives the folder.
fs::path write_splits(const std::string& input, const fs::path& folder);

// Loads through the data plugin, and checks that the columns agree with each other.
void load(const std::string& source, const fs::path& path,
          std::map<std::string, std::string> settings = {});

}  // namespace tenon::fuzz
