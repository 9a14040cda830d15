// One call of a data source, and the checks on what it hands over.
#pragma once

#include "data/dataset.hpp"

namespace tenon::training {

// The splits as the source gives them. The test split may be absent.
Data read_source(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                 const tenon_data_request& request);

// As new rows for a model of `trained`, of which only the training split's types are used.
Split read_new_rows(const recipe::UseOf<tenon_data_source>& source, const std::string& path,
                    const Data& trained, bool with_targets, int32_t threads);

// Leaves the memory to be filled.
Column make_column(tenon_dtype dtype, Shape shape, std::string origin);

// Layers take a row's length from its padding, and index their tables with the rest. Messages
// count from `first_row`, and quote no private token.
void check_tokens(const Column& inputs, int64_t vocabulary, bool is_private, int64_t first_row = 0);

void check_size(const tenon_type& type, const std::string& origin);

void check_alike(const Column& train, const Column& test);

}  // namespace tenon::training
