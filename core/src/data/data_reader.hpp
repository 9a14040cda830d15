// One call of a data source, and the checks on what it hands over.
#pragma once

#include "data/dataset.hpp"

namespace tenon {

// The splits as the source gives them. The test split may be absent.
Data read_source(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                 const tenon_data_request& request);
// Likewise, into `data`, where the request's callback can see what has come so far.
void read_source(Data& data, const recipe::UseOf<tenon_data_source>& source,
                 const std::string& path, const tenon_data_request& request);

// As new rows for a model of `trained`, of which only the training split's types are used.
Split read_new_rows(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                    const Data& trained, bool with_targets, int32_t threads);

// Layers take a row's length from its padding, and index their tables with the rest. `rows` are
// `count` of the column's from `first`. Messages quote no private token.
void check_tokens(const Column& column, int64_t first, int64_t count, const char* rows,
                  bool is_private);
void check_tokens(const Column& column, bool is_private);

void check_size(const tenon_type& type, const std::string& origin);

void check_alike(const Split& train, const Split& test);

}  // namespace tenon
