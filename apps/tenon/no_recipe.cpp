#include "no_recipe.hpp"

#include <sys/file.h>

#include <array>
#include <cstdio>
#include <filesystem>

#include "console.hpp"

namespace tenon::app {
namespace {

namespace fs = std::filesystem;

// A recipe's file may have any other name.
constexpr std::array kDataExtensions{".csv",     ".tsv",  ".data", ".gz",  ".jsonl",      ".ndjson",
                                     ".parquet", ".xlsx", ".npy",  ".npz", ".safetensors"};
// These may be either, and count as tables where --label is given.
constexpr std::array kTextExtensions{".txt", ".dat", ".tab"};

bool is_shipped_recipe(const std::string& name) {
  const char* names = nullptr;
  check(tenon_recipe_list(&names));
  return text("\n", names).find(text("\n", lower_case(name), "\n")) != std::string::npos;
}

// A refused job leaves only the lock's file, and one that is still loading holds that lock.
bool is_taken(const fs::path& folder) {
  if (!fs::exists(folder)) return false;
  std::error_code unreadable;
  if (std::distance(fs::directory_iterator(folder, unreadable), {}) != 1) return true;
  std::FILE* lock = std::fopen((folder / ".lock").c_str(), "r+");
  if (lock == nullptr) return true;
  const bool is_held = flock(fileno(lock), LOCK_EX | LOCK_NB) != 0;
  std::fclose(lock);
  return is_held;
}

}  // namespace

bool is_data(const std::string& operand, const Arguments& arguments) {
  std::error_code absent;
  if (fs::is_directory(operand, absent)) return !is_shipped_recipe(operand);
  const std::string extension = lower_case(fs::path(operand).extension());
  return std::ranges::count(kDataExtensions, extension) > 0 ||
         (arguments.has("label") && std::ranges::count(kTextExtensions, extension) > 0);
}

Recipe recipe_for_data(const std::string& path, const Arguments& arguments) {
  std::error_code absent;
  require(fs::exists(path, absent), "there is no file or folder '", path, "'");
  require(!arguments.has("data"), "--data replaces a recipe's files, and ", path, " is no recipe");
  Recipe recipe("");
  // A bare name could be taken for a named set's.
  const bool is_bare = path.find_first_of("/.") == std::string::npos;
  recipe.set("data.source", toml_text(is_bare ? "./" + path : path));
  apply_flags(recipe, arguments);
  return recipe;
}

Trainer prepare_for_data(const Context& context, const Recipe& recipe,
                         const TrainerOptions& options) {
  try {
    return prepare(context, recipe, options);
  } catch (const Error& error) {
    if (std::string_view(error.what()).find("[data]") == std::string_view::npos) throw;
    fail(error.status(), error.what(),
         "\nWithout a recipe, give a table's label as --label COLUMN, and any other key as "
         "--set data.KEY=VALUE");
  }
}

std::string new_run_folder(const std::string& path) {
  const std::string file = fs::canonical(path).filename();
  const std::string first = "runs/" + file.substr(0, file.find('.', 1));
  std::string folder = first;
  for (int number = 2; is_taken(folder); ++number) folder = text(first, "-", number);
  return folder;
}

}  // namespace tenon::app
