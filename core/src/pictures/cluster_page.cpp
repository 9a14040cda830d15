// The function of pictures.h: the page of a clustering.
#include <nlohmann/json.hpp>

#include "pictures/chart.hpp"
#include "pictures/html.hpp"
#include "pictures/row_view.hpp"
#include "pictures/sections.hpp"
#include "registry/registry.hpp"
#include "tenon/pictures.h"

namespace tenon::pictures {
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

std::string job_facts(const search::RowSource& rows, const Json& summary) {
  std::vector<Fact> list{{"rows", grouped(rows.rows())}, {"columns", grouped(rows.columns())}};
  for (const char* key : {"metric", "clusterer", "centroids", "seed", "iterations"}) {
    if (summary.contains(key)) list.push_back({key, show(summary.at(key))});
  }
  const Json options = summary.value("options", Json::object());
  for (const auto& [key, value] : options.items()) list.push_back({key, show(value)});
  if (summary.contains("device_name")) list.push_back({"device", show(summary.at("device_name"))});
  list.push_back({"Tenon", tenon_version()});
  return fact_list("facts", list);
}

std::vector<int64_t> count_rows(std::span<const int32_t> labels, int64_t clusters) {
  require(clusters >= 1 && clusters <= INT32_MAX, "there cannot be ", clusters, " clusters");
  std::vector<int64_t> sizes(clusters);
  for (const int32_t label : labels) {
    if (label >= 0 && label < clusters) {
      ++sizes[label];
    } else {
      fail(TENON_ERROR_INPUT, "the label ", label, " is none of the ", clusters, " clusters");
    }
  }
  return sizes;
}

std::string draw(const tensors::Site& site, const tenon_cluster_page& page) {
  const search::RowSource rows(page.points, site);
  const std::span labels(&non_null(page.labels, "the array of labels"), rows.rows());
  const std::vector<int64_t> sizes = count_rows(labels, page.clusters);
  search::check_metric(page.metric, false);
  const Json summary = Json::parse(page.summary != nullptr ? page.summary : "{}");
  require(summary.is_object(), "the summary must be a JSON object");

  std::string html;
  if (!summary.value("converged", true)) {
    html += "<p class=\"ending\">Stopped at the limit of iterations</p>\n";
  }
  html += scores(page.clusters, summary);
  html += section("Choosing k", comparison(summary));
  html += section("The rows", row_view(rows, labels, page.metric));
  html += section("Cluster sizes", cluster_sizes(sizes));
  html += section("The job", job_facts(rows, summary));
  return document(as_utf8(rows.name()), html);
}

}  // namespace
}  // namespace tenon::pictures

tenon_status tenon_cluster_draw(tenon_context* context, tenon_device* device,
                                const tenon_cluster_page* page, const char** html) {
  using tenon::non_null;
  return tenon::guard([&] {
    thread_local std::string kept;
    const char*& result = non_null(html, "the place for the page");
    try {
      kept = tenon::pictures::draw(
          {&non_null(context, "the context"), &non_null(device, "the device")},
          tenon::copy_sized(page, "the page"));
    } catch (const nlohmann::json::exception& error) {
      tenon::fail(TENON_ERROR_INPUT, "cannot read the summary: ", error.what());
    }
    result = kept.c_str();
  });
}
