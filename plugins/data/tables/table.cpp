#include "tables/table.hpp"

#include "tables/npy.hpp"
#include "tables/text_table.hpp"
#include "tenon/base.hpp"

namespace tenon::data {

bool is_npy(const std::string& path) {
  const MappedFile file(path);
  const std::string_view bytes = file.bytes();
  require(!bytes.starts_with("PK\3\4"), path,
          ": this is a zip archive, such as .npz, .pt or .xlsx; save the table as .npy or CSV");
  require(!path.ends_with(".npy.gz"), path, ": this is gzipped; unpack it first");
  require(!bytes.starts_with("\x80"), path, ": this is a pickle; save the array with numpy.save");
  const bool found = bytes.starts_with(kNpyMagic);
  require(found || !path.ends_with(".npy"), path,
          ": this does not start as a .npy file does; save the array with numpy.save");
  return found;
}

std::unique_ptr<Table> open_table(const std::string& path, const ColumnChoice& choice) {
  if (!is_npy(path)) return read_text_table(path, choice);
  require(choice.label.empty() && ((choice.ignored.empty() && choice.id.empty()) || choice.wanted),
          path, ": columns can be left out of a text file only");
  auto array = std::make_unique<NpyFile>(path);
  require(!array->holds_text(), path, ": the array holds texts, not numbers");
  return array;
}

}  // namespace tenon::data
