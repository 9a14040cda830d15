#include "page.hpp"

#include "html.hpp"
#include "sections.hpp"
#include "style.hpp"

namespace tenon::reports {
namespace {

// The policy has the browser refuse scripts and requests, whatever the page holds.
constexpr const char* kHead = R"(<!doctype html>
<html lang="en"><meta charset="utf-8">
<meta name="viewport" content="width=device-width,initial-scale=1">
<meta name="tenon-format-version" content="1">
<meta http-equiv="Content-Security-Policy"
 content="default-src 'none';style-src 'unsafe-inline';img-src data:">
)";

std::string phases(const std::vector<Metric>& seconds) {
  double total = 0;
  for (const Metric& phase : seconds) total += phase.value;
  if (total <= 0) return "";
  std::string html = R"(<table class="phases">)";
  for (const auto& [name, value, deviation] : seconds) {
    add(html, R"(<tr><th>{0}<td>{1}<td>{2}<td><div style="width:{2}"></div>)", escape(name),
        duration(value), percent(value / total));
  }
  return html + "</table>";
}

std::string summary(const Page& page) {
  std::string html = fact_list("facts", page.facts);
  if (!page.recipe.empty()) {
    add(html, "<details><summary>The recipe</summary><pre>{}</pre></details>", escape(page.recipe));
  }
  return html;
}

}  // namespace

std::string fact_list(const char* style, const std::vector<Fact>& facts) {
  std::string html = fmt::format(R"(<dl class="{}">)", style);
  for (const auto& [name, value] : facts) {
    add(html, "<div><dt>{}<dd>{}</div>", escape(name), escape(value));
  }
  return html + "</dl>\n";
}

std::string document(const std::string& title, const std::string& body) {
  return fmt::format("{0}<title>{1}</title>\n<style>{2}</style>\n<h1>{1}</h1>\n{3}</html>\n", kHead,
                     escape(title), kStyle, body);
}

std::string render(const Page& page) {
  std::string html;
  add(html, "<p class=\"ending{}\">{}</p>\n", page.finished ? " finished" : "",
      escape(page.ending));
  for (const std::string& note : page.notes) add(html, "<p>{}</p>\n", escape(note));
  html += headline(page) + page.guarantee;
  html += section("Curves", curves(page.epochs));
  html += section("Test curves", metric_curves(page.metric_curves));
  html += section("Scores by class", class_scores(page));
  if (page.confusion) {
    html += section("Confusion matrix", confusion_matrix(*page.confusion, page.class_names));
  }
  if (page.clusters) html += section("Clusters", cluster_views(*page.clusters));
  html += section("Time per phase", phases(page.phase_seconds));
  html += section("The run", summary(page));
  return document(page.title, html);
}

}  // namespace tenon::reports
