// The command compare.
#include <filesystem>

#include "commands.hpp"
#include "compare/tables.hpp"
#include "console.hpp"
#include "pending_file.hpp"
#include "sections.hpp"
#include "tenon/study.h"

namespace tenon::app {
namespace {

// The page and the JSON have the whole text.
constexpr size_t kWidestSetting = 72;

// Control characters in a name could steer the terminal.
std::string printable(std::string words) {
  std::ranges::replace_if(words, [](unsigned char byte) { return byte < ' ' || byte == 127; }, '?');
  return words;
}

void print_table(const reports::Table& table) {
  if (table.empty()) return;
  std::vector<size_t> widths(table[0].size());
  for (const Words& row : table) {
    for (size_t i = 0; i < row.size(); ++i) {
      widths[i] =
          std::max(widths[i], i == 0 ? row[i].size() : std::min(row[i].size(), kWidestSetting));
    }
  }
  for (const Words& row : table) {
    std::string line;
    for (size_t i = 0; i < row.size(); ++i) {
      line += row[i].size() > widths[i]
                  ? fmt::format("  {:.{}}...", printable(row[i]), widths[i] - 3)
                  : fmt::format("  {:<{}}", printable(row[i]), widths[i]);
    }
    print_line(line.substr(0, line.find_last_not_of(' ') + 1));
  }
}

void write_comparison_page(const std::vector<ComparisonPart>& parts, const std::string& path,
                           bool replace) {
  std::string body;
  for (const auto& [title, table, sentences] : parts) {
    std::string html = reports::table_html(table);
    for (const std::string& sentence : sentences) {
      reports::add(html, "<p>{}</p>\n", reports::escape(sentence));
    }
    body += reports::section(reports::escape(title), html);
  }
  PendingFile file(path);
  file.write_at(0, reports::document("Runs side by side", body));
  file.publish(replace);
}

void compare_runs(const Arguments& arguments) {
  const std::string page = arguments.string("out");
  const bool replace = arguments.has("overwrite");
  require(!arguments.has("out") || lower_case(page).ends_with(".html"),
          "--out names the page, and must end in .html");
  require(replace || !std::filesystem::exists(page), page,
          " exists; give --overwrite to replace it");
  std::vector<const char*> paths;
  for (const std::string& path : arguments.operands()) paths.push_back(path.c_str());
  const char* json = nullptr;
  check(tenon_runs_compare(paths.data(), paths.size(), &json));
  const Json comparison = Json::parse(json);
  const std::vector<ComparisonPart> parts = comparison_parts(comparison, arguments.all("metric"));
  if (!page.empty()) write_comparison_page(parts, page, replace);
  if (arguments.has("json")) return print_json(comparison);
  for (const ComparisonPart& part : parts) {
    print_line(text(&part == parts.data() ? "" : "\n", printable(part.title)));
    print_table(part.table);
    for (const std::string& sentence : part.sentences) print_line("  " + printable(sentence));
  }
}

}  // namespace

Command compare_command() {
  return {"compare",
          "RUN...",
          "Put runs side by side, with their total epsilon",
          "Shows the settings that differ, each metric's mean and spread over seeds, and the\n"
          "epsilon of all the runs together. RUN is a run's folder, a folder of such folders, or\n"
          "a study's ledger.\n\n"
          "  tenon compare runs/a runs/b\n"
          "  tenon compare runs --metric test_auroc --out study.html\n"
          "  tenon compare study.ledger",
          {{"metric", "NAME", "show only this metric; may be repeated", true},
           {"out", "FILE", "also write the tables as a page, whose name ends in .html"},
           {"overwrite", nullptr, "allow --out to replace a file"}},
          compare_runs};
}

}  // namespace tenon::app
