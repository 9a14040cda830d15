// The version of the rules by which files are read. The host keeps a stored run's.
#pragma once

#include "tenon/plugin.hpp"

namespace tenon::data {

constexpr Option kReadingOption{
    "reading", TENON_OPTION_INT,
    "2",       "1 reads the files as Tenon 1.0 did, and its runs keep that",
    1,         2};

inline bool has_first_reading(Options options) {
  return options.has(kReadingOption.name) && options.integer(kReadingOption.name) == 1;
}

}  // namespace tenon::data
