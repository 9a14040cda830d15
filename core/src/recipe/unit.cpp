#include "recipe/unit.hpp"

#include "recipe/options.hpp"
#include "recipe/resolver.hpp"

namespace tenon::recipe {

Setting data_with_unit(const Setting& root) {
  Setting data = table_of(root, "data");
  const Setting privacy = table_of(root, "privacy");
  const Setting* unit = privacy.find("unit");
  if (unit == nullptr) return data;
  if (const Setting* own = data.find("unit"); own == nullptr) {
    data.items.push_back(*unit);
  } else if (text_of(*own) != text_of(*unit)) {
    reject(*unit, "'unit' is '", unit->text, "' under [privacy], but '", own->text,
           "' under [data]; give only one");
  }
  return data;
}

std::string read_unit(const Setting& data, const Offering<tenon_data_source>& source) {
  const Setting* unit = data.find("unit");
  if (unit == nullptr) return "";
  if (std::ranges::count(source.options, "unit", &OptionSpec::name) == 0) {
    reject(*unit, "the data source '", source.name, "' cannot say whose each row is; 'unit' needs ",
           "a table, texts in a table, a folder of images, or ids from a program");
  }
  if (text_of(*unit).empty()) reject(*unit, "'unit' is empty");
  if (unit->text == kRowUnit) {
    reject(*unit, "'unit' cannot be \"row\", which stands for having none; leave the key out, or ",
           "rename that column");
  }
  return unit->text;
}

void read_rows_per_unit(const Setting& root, Job& job) {
  constexpr int64_t kDefaultRows = 8;
  constexpr int64_t kMostWithCopies = 4096;
  if (!job.privacy) return;
  const Setting table = table_of(root, "privacy");
  const Setting* given = table.find("rows_per_unit");
  if (job.data.unit.empty()) {
    if (given != nullptr) reject(*given, "'rows_per_unit' needs 'unit' under [privacy]");
    return;
  }
  job.privacy->rows_per_unit = given != nullptr ? given->integer : kDefaultRows;
  if (job.privacy->rows_per_unit * job.privacy->multiplicity > kMostWithCopies) {
    reject(table, "'rows_per_unit' times 'multiplicity' may be at most ", kMostWithCopies);
  }
}

}  // namespace tenon::recipe
