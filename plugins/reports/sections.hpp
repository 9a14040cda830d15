// The page's parts, as HTML. Each is empty where there is nothing to show.
#pragma once

#include "page.hpp"

namespace tenon::reports {

// The test set's last metrics and epsilon, in large type.
std::string headline(const Page& page);
std::string curves(const std::vector<Epoch>& epochs);
std::string metric_curves(const std::vector<MetricCurve>& curves);
// The last scores that metrics such as recall have for each class.
std::string class_scores(const Page& page);
std::string confusion_matrix(const Confusion& confusion, const std::vector<std::string>& names);
std::string cluster_views(const Clusters& sample);
// `sizes` has each cluster's count of rows, and one is above zero.
std::string cluster_sizes(const std::vector<int64_t>& sizes);
// `style` is "facts", or "headline" for large type.
std::string fact_list(const char* style, const std::vector<Fact>& facts);
// A whole page around `body`, which is HTML.
std::string document(const std::string& title, const std::string& body);

}  // namespace tenon::reports
