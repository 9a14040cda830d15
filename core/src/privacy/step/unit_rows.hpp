// A split's units on the device: which rows a drawn unit gives to a step, and each row's share of
// its unit's score.
#pragma once

#include "data/split.hpp"
#include "tenon/ops.hpp"
#include "tenon/session.hpp"

namespace tenon::privacy {

// I32 [N, most]: distinct rows of each of `units`, I32 [N], and then -1 where it has no more. Each
// of a unit's rows has the same chance. The choice depends on that unit's size and its `keys`,
// I64 [N], alone.
Value draw_unit_rows(const Split& split, Value units, Value keys, int64_t most);

// I32, as Units::shares. A row outside the split has none.
Value unit_shares(const Split& split, Value rows);

// Once. It writes only what a program reads.
void upload_units(const Session& session, const Split& split);
// The device memory that this takes, less what it would for that many units and rows.
int64_t unit_bytes_beyond(const Session& session, const Split& split, int64_t units, int64_t rows);

}  // namespace tenon::privacy
