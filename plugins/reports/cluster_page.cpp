#include "cluster_page.hpp"

#include <nlohmann/json.hpp>

#include "chart.hpp"
#include "html.hpp"
#include "row_view.hpp"
#include "sections.hpp"
#include "tenon/base.hpp"

namespace tenon::reports {
namespace {

using Json = nlohmann::ordered_json;

// A file's name may have any bytes.
std::string as_utf8(const std::string& name) {
  return Json::parse(Json(name).dump(-1, ' ', false, Json::error_handler_t::replace));
}

std::string show(const Json& value) {
  if (value.is_string()) return value;
  if (value.is_number_float()) return fmt::format("{:.6g}", value.get<double>());
  return value.is_null() ? "" : value.dump();
}

std::string scores(int64_t clusters, const Json& summary) {
  std::vector<Fact> list{{"clusters", grouped(clusters)}};
  const auto score = [&](const char* name, const char* key, const char* pattern, double scale) {
    if (!summary.value(key, Json()).is_number()) return;
    list.push_back(
        {name, fmt::format(fmt::runtime(pattern), scale * summary.at(key).get<double>())});
  };
  score("inertia", "inertia", "{:.4g}", 1);
  score("silhouette", "silhouette", "{:.4f}", 1);
  score("accuracy", "accuracy", "{:.2f}%", 100);
  score("NMI", "nmi", "{:.4f}", 1);
  score("ARI", "ari", "{:.4f}", 1);
  return fact_list("headline", list);
}

std::string comparison(const Json& summary) {
  const Json runs = summary.value("comparison", Json::array());
  if (runs.empty()) return "";
  std::string html = R"(<div class="grid">)";
  for (const char* key : {"inertia", "silhouette"}) {
    Line line;
    for (const Json& run : runs) {
      if (run.value(key, Json()).is_number()) line.points.push_back({run.at("k"), run.at(key)});
    }
    if (!line.points.empty()) html += line_chart(key, "k", {line}, false);
  }
  html += "</div><details><summary>The numbers</summary>";
  html += "<table><tr><th>k<th>inertia<th>silhouette";
  for (const Json& run : runs) {
    html += "\n<tr>";
    for (const char* key : {"k", "inertia", "silhouette"}) {
      add(html, "<td>{}", escape(show(run.value(key, Json()))));
    }
  }
  return html + "</table></details>\n";
}

std::string job_facts(const tenon_clustering_report& clustering, const Json& summary) {
  std::vector<Fact> list{{"rows", grouped(clustering.rows)},
                         {"columns", grouped(clustering.columns)}};
  for (const char* key : {"metric", "clusterer", "centroids", "seed", "iterations"}) {
    if (summary.contains(key)) list.push_back({key, show(summary.at(key))});
  }
  const Json options = summary.value("options", Json::object());
  for (const auto& [key, value] : options.items()) list.push_back({key, show(value)});
  if (summary.contains("device_name")) list.push_back({"device", show(summary.at("device_name"))});
  list.push_back({"Tenon", TENON_VERSION});
  return fact_list("facts", list);
}

std::vector<int64_t> count_rows(const tenon_clustering_report& clustering) {
  std::vector<int64_t> sizes(clustering.clusters);
  for (const int32_t label : std::span(clustering.labels, clustering.rows)) ++sizes[label];
  return sizes;
}

std::string draw(const tenon_clustering_report& clustering) {
  const Json summary = Json::parse(clustering.summary);
  std::string html;
  if (!summary.value("converged", true)) {
    html += "<p class=\"ending\">Stopped at the limit of iterations</p>\n";
  }
  html += scores(clustering.clusters, summary);
  html += section("Choosing k", comparison(summary));
  html += section("The rows", row_view(clustering));
  html += section("Cluster sizes", cluster_sizes(count_rows(clustering)));
  html += section("The job", job_facts(clustering, summary));
  return document(as_utf8(clustering.name), html);
}

}  // namespace

std::string cluster_page(const tenon_clustering_report& clustering) {
  try {
    return draw(clustering);
  } catch (const Json::exception& error) {
    fail(TENON_ERROR_INPUT, "cannot read the summary: ", error.what());
  }
}

}  // namespace tenon::reports
