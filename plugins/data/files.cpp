#include "files.hpp"

#include <libdeflate.h>
#include <sys/mman.h>
#include <zlib.h>

#include <cstring>
#include <filesystem>

#include "parallel.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

namespace fs = std::filesystem;

constexpr uint64_t kMaxDeflateRatio = 1032;

// Scratch memory in huge pages, since faulting in small ones is a large share of the load time.
auto allocate_pages(uint64_t bytes) {
  void* pages = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED) throw std::bad_alloc();
  madvise(pages, bytes, MADV_HUGEPAGE);
  const auto release = [bytes](char* memory) { munmap(memory, bytes); };
  return std::unique_ptr<char, decltype(release)>(static_cast<char*>(pages), release);
}

// Its name without the ending of a table. Empty if it has none.
std::string table_stem(std::string name, bool in_folder) {
  if (name.ends_with(".gz")) name.resize(name.size() - 3);
  const std::string ending = fs::path(name).extension();
  constexpr std::array kUsual{".csv", ".tsv", ".jsonl", ".ndjson", ".parquet"};
  // The last of these are there to be refused by their names.
  constexpr std::array kOthers{".txt", ".data", ".dat", ".test", ".tab",     ".json",
                               ".pq",  ".xlsx", ".xls", ".ods",  ".feather", ".arrow"};
  const bool is_table = std::ranges::count(kUsual, ending) > 0 ||
                        (!in_folder && std::ranges::count(kOthers, ending) > 0);
  return is_table ? fs::path(name).stem().string() : "";
}

// Empty if the folder has no table for the split. Plain text comes before the other formats.
std::string find_table(const std::string& folder, const auto& names) {
  const std::vector<ListedFile> files = list_files(folder);
  std::string found;
  for (const char* split : names) {
    for (const bool plain : {true, false}) {
      for (const auto& [path, name] : files) {
        if (table_stem(name, true) != split || name.ends_with("sv") != plain) continue;
        require(found.empty(), found, " and ", path, " could both be the ", split, " split");
        found = path;
      }
      if (!found.empty()) return found;
    }
  }
  return found;
}

}  // namespace

std::vector<ListedFile> list_files(const std::string& folder) {
  std::vector<ListedFile> files;
  std::error_code error;
  for (const auto& entry : fs::directory_iterator(folder, error)) {
    std::string name = entry.path().filename();
    if (name.starts_with('.') || !entry.is_regular_file(error)) continue;
    for (char& c : name) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
    files.push_back({entry.path(), name});
  }
  std::ranges::sort(files, {}, &ListedFile::path);
  return files;
}

void require_folder(const std::string& path) {
  std::error_code error;
  require(!fs::is_regular_file(path, error), path,
          ": this is a file; give the folder that holds the data set's files");
  const fs::directory_iterator listing(path, error);
  require(!error, path, ": ", error.message());
}

bool is_folder(const std::string& path) {
  std::error_code ignored;
  return fs::is_directory(path, ignored);
}

size_t count_tables(const std::string& path) {
  if (is_folder(path)) {
    return std::ranges::count_if(list_files(path), [](const ListedFile& file) {
      const std::string stem = table_stem(file.lower_name, true);
      return std::ranges::count(kTrainNames, stem) + std::ranges::count(kTestNames, stem) > 0;
    });
  }
  return table_stem(fold_name(fs::path(path).filename().string()), false).empty() ? 0 : 1;
}

std::vector<std::string> find_tables(const std::string& path, Dataset dataset) {
  std::error_code ignored;
  if (fs::is_regular_file(path, ignored)) return {path};
  require_folder(path);
  const std::string train = find_table(path, kTrainNames);
  const std::string test = find_table(path, kTestNames);
  if (dataset.request().input != nullptr && !test.empty()) return {test};
  require(!train.empty(), path, ": train.csv is missing");
  return test.empty() ? std::vector{train} : std::vector{train, test};
}

void pass_over_unlabelled(const std::string& test, Dataset dataset, Discretion discretion) {
  require(dataset.request().input == nullptr, test, " has no labels, so it cannot be scored");
  discretion.warn(
      text(test, " has no labels, so it is not the test set; 'tenon predict' takes it"));
}

void run_in_parallel(Dataset dataset, size_t count, const std::function<void(size_t)>& job) {
  run_in_parallel(dataset.request().threads, count, job);
}

InputFile::InputFile(std::string path, Discretion discretion)
    : path_(std::move(path)),
      discretion_(discretion),
      file_(gzopen(path_.c_str(), "rbe"), gzclose) {
  require(file_ != nullptr, path_, ": ", std::strerror(errno));
  stored_bytes_ = fs::file_size(path_);
}

uint64_t InputFile::read_some(void* into, uint64_t bytes) {
  const uint64_t count = gzfread(into, 1, bytes, file_.get());
  offset_ += count;
  int status = Z_OK;
  const char* message = gzerror(file_.get(), &status);
  require(status != Z_BUF_ERROR, path_, ": truncated: the gzip stream breaks off",
          discretion_.either(text(" after ", offset_, " bytes of content")));
  // zlib's message starts with the path.
  require(status == Z_OK, message, "; the file is damaged",
          discretion_.either(text(" after byte ", offset_)));
  return count;
}

void InputFile::read(void* into, uint64_t bytes) {
  const uint64_t end = offset_ + bytes;
  read_some(into, bytes);
  require(offset_ == end, path_, ": truncated: ",
          discretion_.either(text("it ends at byte ", offset_, ", but ", end, " bytes are needed"),
                             "it ends too early"));
}

bool InputFile::is_gzipped() const { return gzdirect(file_.get()) == 0; }

void InputFile::require_room(uint64_t bytes, const std::string& what) const {
  const bool plain = !is_gzipped();
  require(offset_ + bytes <= stored_bytes_ * (plain ? 1 : kMaxDeflateRatio), path_,
          ": truncated: ", what, " needs ",
          discretion_.either(text(offset_ + bytes, " bytes, but the file has ", stored_bytes_,
                                  plain ? "" : " gzipped ones, which cannot hold that"),
                             "more bytes than the file can hold"));
}

// libdeflate is faster than zlib, but needs room for the whole content, and does
// not say where a stream is damaged.
bool InputFile::inflate_at_once(void* into, uint64_t bytes) const {
  const std::string packed = read_bytes(path_, stored_bytes_);
  const auto content = allocate_pages(offset_ + bytes);
  const std::unique_ptr<libdeflate_decompressor, void (*)(libdeflate_decompressor*)> inflater(
      libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  if (inflater == nullptr) throw std::bad_alloc();
  size_t used = 0;
  const libdeflate_result result = libdeflate_gzip_decompress_ex(
      inflater.get(), packed.data(), packed.size(), content.get(), offset_ + bytes, &used, nullptr);
  if (result != LIBDEFLATE_SUCCESS || used != packed.size()) return false;
  std::memcpy(into, content.get() + offset_, bytes);
  return true;
}

void InputFile::inflate_rest(void* into, uint64_t bytes) {
  if (is_gzipped() && inflate_at_once(into, bytes)) return;
  read(into, bytes);
  const uint64_t end = offset_;
  char extra = 0;
  require_end(read_some(&extra, 1) == 0, end);
}

std::pair<std::shared_ptr<const MappedFile>, const char*> InputFile::map_rest(
    uint64_t bytes) const {
  const auto file = std::make_shared<const MappedFile>(path_);
  require_end(file->bytes().size() == offset_ + bytes, offset_ + bytes);
  return {file, file->bytes().data() + offset_};
}

void InputFile::require_end(bool ends, uint64_t end) const {
  require(ends, path_, ": the data should end ",
          discretion_.either(text("at byte ", end), "where the header says"),
          ", but the file goes on");
}

}  // namespace tenon::data
