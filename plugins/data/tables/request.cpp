#include "tables/request.hpp"

#include "text/text_file.hpp"

namespace tenon::data {

Dialect make_dialect(const std::string& encoding, const std::string& decimal,
                     const std::string& thousands) {
  require(decimal.empty() || decimal == "." || decimal == ",",
          "'decimal' is a point or a comma, not ", excerpt(decimal));
  require(thousands.size() <= 1 && thousands.find_first_not_of(".,' ") == std::string::npos,
          "'thousands' is a point, a comma, an apostrophe or a space, not ", excerpt(thousands));
  require(decimal.empty() || decimal != thousands, "'decimal' and 'thousands' are the same mark");
  return {encoding, std::nullopt, decimal[0], thousands[0]};
}

}  // namespace tenon::data
