// Splitting text into the fields of a record, as in RFC 4180.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace tenon::data {

using Fields = std::vector<std::string>;

constexpr size_t kMaxColumns = 1 << 16;

// A field that ends in a lone quote, such as 5", would close a quote that another row left open,
// and the rows between them would become one. kStrict refuses it, so that no such file is read.
enum class Quotes { kLenient, kStrict };

// Takes a record off `rest`, without the blank fields at its end. Gives what is wrong, or null.
// Where the separator is a space, several in a row count as one. A field without quotes loses
// the spaces at its start, unless `keeps_spaces`.
const char* take_record(std::string_view& rest, char separator, Fields& fields,
                        Quotes quotes = Quotes::kLenient, bool keeps_spaces = false);

}  // namespace tenon::data
