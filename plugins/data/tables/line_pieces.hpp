// Reading a text's records on several threads.
#pragma once

#include <functional>

#include "tables/piece.hpp"
#include "tables/records.hpp"

namespace tenon::data {

// Reads the records that start from `from` up to `end`, and leaves `from` after the last.
using ReadRecords = std::function<void(Position& from, const char* end, Piece& piece)>;

// The text is cut at line ends, and each part is read as if a record began there. Where a record
// then proves to have run past a cut, the next part is read again, so the result is that of one
// thread. Each of the last lines that `stands_alone` gets a piece of its own.
std::vector<Piece> read_in_pieces(Position start, size_t slots, int32_t threads,
                                  const ReadRecords& read,
                                  const std::function<bool(std::string_view)>& stands_alone = {});

}  // namespace tenon::data
