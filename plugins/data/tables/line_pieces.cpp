#include "tables/line_pieces.hpp"

#include "parallel.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

// The sizes do not depend on the threads, so neither does the order of any sum.
std::vector<size_t> find_cuts(std::string_view all, size_t slots,
                              const std::function<bool(std::string_view)>& stands_alone) {
  constexpr size_t kLeastBytes = 1 << 20;
  constexpr size_t kBytesPerSlot = 1 << 10;
  constexpr size_t kMostAlone = 8;
  std::vector<size_t> last{all.size()};
  while (stands_alone && last.size() <= kMostAlone) {
    const size_t end = all.substr(0, last.back()).find_last_not_of(" \t\r\n,;|");
    if (end == std::string_view::npos) break;
    const size_t start = all.rfind('\n', end) + 1;
    if (!stands_alone(all.substr(start, end + 1 - start))) break;
    last.push_back(start);
  }
  std::vector<size_t> cuts;
  for (size_t at = 0; at < last.back();) {
    cuts.push_back(at);
    at =
        std::min(all.find('\n', at + std::max(kLeastBytes, slots * kBytesPerSlot)), all.size()) + 1;
  }
  cuts.insert(cuts.end(), last.rbegin(), last.rend());
  return cuts;
}

}  // namespace

std::vector<Piece> read_in_pieces(Position start, size_t slots, int32_t threads,
                                  const ReadRecords& read,
                                  const std::function<bool(std::string_view)>& stands_alone) {
  const std::string_view all = start.rest;
  const std::vector<size_t> cuts = find_cuts(all, slots, stands_alone);
  struct Part {
    Position from;
    size_t line_ends = 0;
    Position to{};
    std::optional<Piece> piece{};  // none after a failure
  };
  std::vector<Part> parts(cuts.size() - 1);
  run_in_parallel(threads, parts.size(), [&](size_t i) {
    std::string_view rest = all.substr(cuts[i], cuts[i + 1] - cuts[i]);
    for (; !rest.empty(); take_line(rest)) ++parts[i].line_ends;
  });
  for (size_t i = 0; i < parts.size(); ++i) {
    parts[i].from = {all.substr(cuts[i]), start.line};
    start.line += static_cast<int64_t>(parts[i].line_ends);
  }
  const auto read_part = [&](size_t i) {
    Part& part = parts[i];
    Piece piece(slots);
    piece.reserve(part.line_ends, cuts[i + 1] - cuts[i] + slots);
    part.to = part.from;
    read(part.to, all.data() + cuts[i + 1], piece);
    part.piece = std::move(piece);
  };
  run_in_parallel(threads, parts.size(), [&](size_t i) {
    try {
      read_part(i);
    } catch (const Error&) {
      if (i == 0) throw;
    }
  });
  std::vector<Piece> pieces;
  for (size_t i = 0; i < parts.size(); ++i) {
    if (i > 0 && (!parts[i].piece || parts[i].from.rest.size() != parts[i - 1].to.rest.size())) {
      parts[i].from = parts[i - 1].to;
      read_part(i);
    }
    if (parts[i].piece->rows() > 0) pieces.push_back(std::move(*parts[i].piece));
  }
  return pieces;
}

}  // namespace tenon::data
