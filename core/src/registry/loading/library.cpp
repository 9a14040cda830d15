#include "registry/loading/library.hpp"

#include <dlfcn.h>
#include <elf.h>

#include <boost/dll/runtime_symbol_info.hpp>
#include <boost/dll/shared_library.hpp>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "tenon/base.hpp"

namespace tenon {
namespace {

namespace fs = std::filesystem;

// dlopen maps segments without checking that the file holds them, and then dies of SIGBUS.
void require_whole_library(const std::string& path) {
  std::error_code error;
  require(fs::exists(path, error), error ? error.message() : "there is no such file");
  require(fs::is_regular_file(path), "it is not a file");
  std::ifstream file(path, std::ios::binary);
  if (!file) fail(TENON_ERROR_INPUT, "it cannot be read: ", std::strerror(errno));
  const uint64_t size = fs::file_size(path);
  const auto require_bytes = [&](uint64_t offset, uint64_t count) {
    require(offset <= size && count <= size - offset, "it is truncated: it has ", size,
            " bytes of at least ", offset + count, "; copy or build it again");
  };

  Elf64_Ehdr header{};
  require_bytes(0, SELFMAG);
  file.read(reinterpret_cast<char*>(&header), sizeof(header));
  require(std::memcmp(header.e_ident, ELFMAG, SELFMAG) == 0, "it is not a shared library");
  require_bytes(0, sizeof(header));
  require(header.e_ident[EI_CLASS] == ELFCLASS64, "it is not a 64-bit library");
  require_bytes(header.e_shoff, uint64_t{header.e_shnum} * header.e_shentsize);
  require_bytes(header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  file.seekg(static_cast<std::streamoff>(header.e_phoff));
  for (int i = 0; i < header.e_phnum; ++i) {
    Elf64_Phdr segment{};
    file.read(reinterpret_cast<char*>(&segment), sizeof(segment));
    require_bytes(segment.p_offset, segment.p_filesz);
  }
}

}  // namespace

const std::string& install_root() {
  static const std::string kRoot =
      fs::canonical(boost::dll::this_line_location()).parent_path().parent_path();
  return kRoot;
}

std::vector<std::string> library_files(const std::string& place) {
  std::error_code error;
  if (!fs::is_directory(place, error)) return {place};
  std::vector<std::string> files;
  for (const fs::directory_entry& entry : fs::directory_iterator(place, error)) {
    const std::string name = entry.path().filename();
    if (name.ends_with(".so") && !name.starts_with('.')) files.push_back(entry.path());
  }
  require(!error, "it cannot be listed: ", error.message());
  std::ranges::sort(files);
  return files;
}

std::string resolve_path(const std::string& path) {
  std::error_code error;
  const fs::path absolute = fs::absolute(path);
  const fs::path resolved = fs::weakly_canonical(absolute, error);
  return error ? absolute : resolved;
}

tenon_plugin_entry_fn open_library(const std::string& path) {
  namespace mode = boost::dll::load_mode;
  require_whole_library(path);
  // A plugin's threads outlive its calls, so it is never unloaded.
  const auto stay_loaded = static_cast<mode::type>(RTLD_NODELETE);
  boost::dll::fs::error_code error;
  const boost::dll::shared_library library(boost::dll::fs::path(path), error,
                                           mode::rtld_now | mode::rtld_local | stay_loaded);
  if (error) {
    const char* cause = dlerror();
    fail(TENON_ERROR_INPUT, "it does not load: ", cause != nullptr ? cause : error.message());
  }
  require(library.has(TENON_PLUGIN_ENTRY_NAME),
          "it is not a Tenon plugin: it exports no " TENON_PLUGIN_ENTRY_NAME);
  return &library.get<std::remove_pointer_t<tenon_plugin_entry_fn>>(TENON_PLUGIN_ENTRY_NAME);
}

}  // namespace tenon
