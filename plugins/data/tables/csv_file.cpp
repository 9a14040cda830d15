// The rows of CSV and its relatives.
#include "tables/cells.hpp"
#include "tables/formats.hpp"
#include "tables/line_pieces.hpp"
#include "tables/separator.hpp"
#include "text/text_file.hpp"

namespace tenon::data {
namespace {

constexpr const char* kRowNames = "Unnamed: 0";

using Cells = std::vector<std::string_view>;

bool is_blank(std::string_view cell) { return trim(cell).empty(); }

std::string_view first_filled(const Cells& cells) {
  const auto found = std::ranges::find_if_not(cells, is_blank);
  return found != cells.end() ? trim(*found) : "";
}

class CsvFile final : public TableFile {
 public:
  CsvFile(const std::string& path, Content content, const Layout& layout, TableRequest request)
      : content_(std::move(content)),
        layout_(layout),
        request_(std::move(request)),
        header_(path, layout.header, layout.width),
        has_texts_(!request_.text_advice.empty()),
        // A row may hold the numbers of a header that has only those.
        may_repeat_header_(!std::ranges::all_of(
            layout.header, [](const auto& name) { return name.empty() || is_value(name); })),
        doubts_row_names_(layout.has_row_names && !request_.has_first_reading &&
                          std::ranges::count(request_.other_names, kRowNames) == 0) {
    if (!doubts_row_names_) return;
    request_.discretion.warn(text(path, ": the rows have one field more than the header, so the ",
                                  "first is taken as R's row names, and ", excerpt(header_.name(1)),
                                  " as the second"));
  }

  const Header& header() const override { return header_; }

  Sheet read(const Taken& taken) const override {
    // Between commas, a point is decimal whatever another file's was.
    const char thousands = request_.dialect.thousands;
    const Reading reading{header_, taken,
                          thousands == '.' && layout_.separator == ',' ? '\0' : thousands};
    size_t needed = 0;
    for (const TakenColumn& one : taken) needed = std::max(needed, one.column + 1);
    const auto read_rows = [&](Position& from, const char* end, Piece& piece) {
      read_records(reading, needed, from, end, piece);
    };
    const auto is_summary = [&](std::string_view line) {
      Splitter splitter(layout_.separator);
      return !has_texts_ && splitter.take(line) == nullptr &&
             heads_summary(first_filled(splitter.fields()));
    };
    return {header_, taken, request_, layout_.separator,
            read_in_pieces(layout_.rows, taken.size(), request_.threads, read_rows, is_summary)};
  }

 private:
  void read_records(const Reading& reading, size_t needed, Position& from, const char* end,
                    Piece& piece) const {
    Splitter splitter(layout_.separator,
                      request_.discretion.is_private() ? Quotes::kStrict : Quotes::kLenient,
                      request_.has_first_reading ? 0 : layout_.width);
    while (from.rest.data() < end) {
      const Position start = from;
      const char* problem = splitter.take(from.rest);
      const Cells& cells = splitter.fields();
      if (problem != nullptr) {
        // In a private comment, a stray quote could join rows.
        if (has_texts_ || request_.discretion.is_private() || !start.rest.starts_with("# ")) {
          refuse(start, problem);
        }
        from = {start.rest, start.line + 1};
        take_line(from.rest);
        continue;
      }
      const std::string_view record(start.rest.begin(), from.rest.begin());
      from.line += splitter.has_quotes() ? std::ranges::count(record, '\n') : 1;
      if (is_no_row(cells, splitter.has_quotes())) continue;
      const bool is_summary = piece.rows() == 0 && !has_texts_ &&
                              heads_summary(first_filled(cells)) &&
                              from.rest.substr(0, std::max<ptrdiff_t>(end - from.rest.data(), 0))
                                      .find_first_not_of(" \t\r\n,;|") == std::string_view::npos;
      if (is_summary) piece.summary_head = first_filled(cells);
      check_shape(start, cells, has_texts_ || is_summary ? 0 : needed);
      double* row = piece.add_row(start.line);
      for (size_t slot = 0; slot < reading.taken.size(); ++slot) {
        const size_t column = reading.taken[slot].column;
        row[slot] = piece.cell_of(reading, slot, column < cells.size() ? cells[column] : "");
      }
    }
  }

  bool is_no_row(const Cells& cells, bool has_quotes) const {
    const std::string_view first = trim(cells[0]);
    if (first.empty() && first_filled(cells).empty()) {
      // In a table of one column, an empty cell is written "".
      return !request_.keeps_empty_rows || cells.size() < layout_.width ||
             (cells.size() == 1 && !has_quotes);
    }
    if (may_repeat_header_ && repeats_header(cells)) return true;
    if (has_texts_) return false;
    if (request_.has_first_reading && (first == "#" || first.starts_with("# "))) return true;
    if (request_.has_first_reading && heads_summary(first) && !is_label_first()) return true;
    const bool is_id = cells.size() > 1 && first.size() > 1 && first[1] >= '0' && first[1] <= '9';
    if (is_id && !request_.has_first_reading) return false;
    // A comment is a line that cannot be a row.
    return first.starts_with('#') && (cells.size() != layout_.width || layout_.separator == ' ') &&
           std::ranges::none_of(cells, is_value);
  }

  bool is_label_first() const {
    return !request_.word_columns.empty() && header_.find(request_.word_columns[0]) == 0U;
  }

  bool repeats_header(const Cells& cells) const {
    if (cells.size() < layout_.width) return false;
    for (size_t i = 0; i < layout_.width; ++i) {
      const std::string_view cell = trim(cells[i]);
      const std::string& name = layout_.header[i];
      if (cell.size() != name.size()) return false;
      if (!cell.empty() && (cell[0] | ' ') != (name[0] | ' ')) return false;
      if (fold_name(cell) != fold_name(name)) return false;
    }
    return true;
  }

  void check_shape(Position start, const Cells& cells, size_t needed) const {
    std::string_view rest = start.rest;
    if (layout_.checks_separator && own_separator(take_line(rest)) != layout_.separator) {
      refuse(start,
             "the row seems to have another separator than the first; add a header, and give "
             "'label' under [data] by its name");
    }
    // As the first private row, one that ends in a separator would have shown no row names.
    if (layout_.has_row_names &&
        (cells.size() < layout_.width ||
         (request_.discretion.is_private() && is_blank(cells[layout_.width - 1])))) {
      refuse(start,
             "the first row has one field more than the header, as with row names, but this one "
             "does not; name every column in the header");
    }
    // The header may as well lack its last name, and every column would then be its neighbour.
    if (doubts_row_names_ && !start.rest.starts_with('"') && is_value(trim(cells[0]))) {
      refuse(start,
             text("the row has one field more than the header, and starts with a number. Name "
                  "every column in the header or, if the first holds R's row names, give \"",
                  kRowNames, "\" to 'ignore' under [data] or to --ignore"));
    }
    if (cells.size() == layout_.width) return;
    size_t filled = cells.size();
    while (filled > layout_.width && is_blank(cells[filled - 1])) --filled;
    // Without a header, a private table is as wide as its first row.
    if (layout_.checks_separator || filled > layout_.width || filled < needed) {
      refuse(start,
             text("the row has ", filled, " fields, but ",
                  header_.has_names() ? "the header has " : "the others have ", layout_.width,
                  filled > layout_.width ? "; a field that holds the separator must be in quotes"
                                         : ""));
    }
  }

  [[noreturn]] void refuse(Position row, const std::string& cause) const {
    fail(TENON_ERROR_INPUT, header_.path(), ":", row.line, ": ", cause);
  }

  Content content_;
  Layout layout_;
  TableRequest request_;
  Header header_;
  bool has_texts_;
  bool may_repeat_header_;
  bool doubts_row_names_;
};

}  // namespace

std::unique_ptr<TableFile> open_csv(const std::string& path, Content content, const Layout& layout,
                                    const TableRequest& request) {
  return std::make_unique<CsvFile>(path, std::move(content), layout, request);
}

}  // namespace tenon::data
