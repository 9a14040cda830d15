// The host's side of tenon_attrs.
#pragma once

#include <map>
#include <variant>

#include "tenon/base.hpp"

struct tenon_attrs {
  using Entry =
      std::variant<tenon::Shape, std::vector<double>, std::string, std::vector<std::string>>;
  std::map<std::string, Entry, std::less<>> entries;
};

namespace tenon {

void lend_attrs(tenon_host& table);

}  // namespace tenon
