// The confusion matrix: a table for a few classes, a map for many, and its worst entries.
#include <algorithm>
#include <array>
#include <cmath>

#include "html.hpp"
#include "sections.hpp"

namespace tenon::reports {
namespace {

constexpr int64_t kMostTableClasses = 20;
constexpr int64_t kMostMapCells = 100;  // along a side
constexpr int kShades = 8;
constexpr size_t kListed = 6;

struct Cell {
  int64_t truth;
  int64_t answer;
  int64_t count;
  double share;  // of the true class's rows
};

// From 0 to 1. The root keeps rare mistakes visible beside the diagonal.
double shade(double share) { return share > 0 ? 0.06 + 0.94 * std::sqrt(share) : 0; }

class Matrix {
 public:
  Matrix(const Confusion& confusion, const std::vector<std::string>& names)
      : counts_(confusion.counts), classes_(confusion.classes), names_(names), totals_(classes_) {
    for (int64_t i = 0; i < classes_ * classes_; ++i) totals_[i / classes_] += counts_[i];
  }

  std::string table() const {
    std::string html = R"(<div class="wide"><table class="matrix"><tr><td>)";
    const bool turned = std::ranges::any_of(names_, [](const auto& one) { return one.size() > 3; });
    for (int64_t i = 0; i < classes_; ++i) {
      add(html, R"(<th{0} title="{1}"><span>{1}</span>)", turned ? R"( class="turned")" : "",
          name(i));
    }
    for (int64_t truth = 0; truth < classes_; ++truth) {
      add(html, "\n<tr><th title=\"{0}\"><span>{0}</span>", name(truth));
      for (int64_t answer = 0; answer < classes_; ++answer) {
        const Cell one = cell(truth, answer);
        add(html, R"(<td class="{}{}" style="--s:{:.2f}">{})", truth == answer ? "right" : "wrong",
            shade(one.share) > 0.7 ? " full" : "", shade(one.share),
            one.count > 0 ? std::to_string(one.count) : "");
      }
    }
    return html + "</table></div>";
  }

  std::string map() const {
    const int64_t block = (classes_ + kMostMapCells - 1) / kMostMapCells;
    const int64_t side = (classes_ + block - 1) / block;
    std::vector<double> sums(side * side);
    std::vector<double> totals(side);
    for (int64_t truth = 0; truth < classes_; ++truth) {
      totals[truth / block] += static_cast<double>(totals_[truth]);
      for (int64_t answer = 0; answer < classes_; ++answer) {
        sums[truth / block * side + answer / block] +=
            static_cast<double>(counts_[truth * classes_ + answer]);
      }
    }
    std::array<std::array<std::string, kShades>, 2> paths;
    for (int64_t i = 0; i < side * side; ++i) {
      if (sums[i] == 0) continue;
      const int level = static_cast<int>(kShades * shade(sums[i] / totals[i / side]));
      add(paths[i / side == i % side][std::min(level, kShades - 1)], "M{} {}h1", i % side,
          i / side);
    }
    std::string html = fmt::format(
        R"(<svg class="map" role="img" aria-label="confusion matrix" viewBox="0 -.5 {0} {0}">)",
        side);
    for (int i = 0; i < 2 * kShades; ++i) {
      add(html, R"(<path class="{}" opacity="{:.2f}" d="{}"/>)", i < kShades ? "wrong" : "right",
          (i % kShades + 1.0) / kShades, paths[i / kShades][i % kShades]);
    }
    add(html, "</svg><p>{} classes, in order from the top left{}.</p>", grouped(classes_),
        block > 1 ? fmt::format("; a square adds up {0} by {0} of them", block) : "");
    return html;
  }

  std::string mistakes() const {
    std::vector<Cell> cells;
    for (int64_t i = 0; i < classes_ * classes_; ++i) {
      if (counts_[i] > 0 && i % (classes_ + 1) != 0) {
        cells.push_back(cell(i / classes_, i % classes_));
      }
    }
    if (cells.empty()) return "<p>No test row is wrong.</p>";
    std::string html = R"(<table class="list"><tr><th>Commonest mistakes<th>rows)";
    for (const Cell& one : first(cells, [](const Cell& any) { return -any.count; })) {
      add(html, "<tr><td>{} <i>taken for</i> {}<td>{}", name(one.truth), name(one.answer),
          grouped(one.count));
    }
    return html + "</table>";
  }

  std::string weakest() const {
    std::vector<Cell> cells;
    for (int64_t i = 0; i < classes_; ++i) {
      if (cell(i, i).count < totals_[i]) cells.push_back(cell(i, i));
    }
    if (cells.empty()) return "";
    std::string html = R"(<table class="list"><tr><th>Weakest classes<th>rows<th>right)";
    for (const Cell& one : first(cells, &Cell::share)) {
      add(html, "<tr><td>{}<td>{}<td>{}", name(one.truth), grouped(totals_[one.truth]),
          percent(one.share));
    }
    return html + "</table>";
  }

 private:
  static std::vector<Cell> first(const std::vector<Cell>& cells, auto rank) {
    std::vector<Cell> chosen(std::min(cells.size(), kListed));
    std::ranges::partial_sort_copy(cells, chosen, {}, rank, rank);
    return chosen;
  }

  Cell cell(int64_t truth, int64_t answer) const {
    const int64_t count = counts_[truth * classes_ + answer];
    return {truth, answer, count,
            count > 0 ? static_cast<double>(count) / static_cast<double>(totals_[truth]) : 0};
  }

  std::string name(int64_t index) const {
    return index < std::ssize(names_) ? escape(names_[index]) : std::to_string(index);
  }

  const std::vector<int64_t>& counts_;
  int64_t classes_;
  const std::vector<std::string>& names_;
  std::vector<int64_t> totals_;
};

}  // namespace

std::string confusion_matrix(const Confusion& confusion, const std::vector<std::string>& names) {
  const Matrix matrix(confusion, names);
  return fmt::format(
      "<p>The final model on the test set. A row is a true class, and a column a predicted one. "
      "Shades show the share of the row.</p>\n"
      "<div class=\"beside\"><div>{}</div>\n<div>{}{}</div></div>\n",
      confusion.classes <= kMostTableClasses ? matrix.table() : matrix.map(), matrix.mistakes(),
      matrix.weakest());
}

}  // namespace tenon::reports
