// The records of a CSV file with a header, as in RFC 4180. It gives the fields no meaning.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "discretion.hpp"
#include "tables/records.hpp"

namespace tenon::data {

class CsvReader {
 public:
  // The header is the first line that names every `wanted` column. That settles the separator, and
  // tells the header from a title above it. `advice` ends the error if there is none. Above a
  // private file's header, no line may name the last wanted column beside others, and if only one
  // is wanted, there may be no line at all.
  CsvReader(std::string path, const Fields& wanted, const std::string& advice,
            Discretion discretion = {});
  CsvReader(const CsvReader&) = delete;
  CsvReader& operator=(const CsvReader&) = delete;

  // Of a wanted name.
  size_t column(std::string_view name) const;
  char separator() const { return records_.separator(); }
  // Fields are then not trimmed.
  void keep_spaces() { records_.keep_spaces(); }

  // Moves to the next record that is neither blank nor a copy of the header. False at the end.
  bool next();
  // Unquoted and trimmed. Empty past the end of a short record.
  std::string_view field(size_t column) const;
  // The file, and the line on which the record starts.
  std::string place() const;

 private:
  bool repeats_header() const;

  std::string path_;
  std::string content_;
  Records records_{{}, ','};
  Fields header_;  // as fold_name spells them
  int64_t header_line_ = 0;
};

}  // namespace tenon::data
