#include "page.hpp"

#include <gmock/gmock.h>

#include <cmath>

namespace tenon::reports {
namespace {

using ::testing::HasSubstr;
using ::testing::Not;

Page with_losses(const std::vector<double>& losses) {
  Page page;
  for (const double loss : losses) {
    page.epochs.push_back({std::ssize(page.epochs) + 1, {{"test_loss", loss}}});
  }
  return page;
}

Clusters two_clusters() {
  return {2, {0, 0, 0, 1, 9, 0, 9, 1}, {0, 0, 1, 1}, {"11", "12", "13", "14"}, {}};
}

TEST(Page, EveryTextStaysText) {
  const std::string hostile = R"("'></pre></title><script>&lt;)";
  Clusters clusters = two_clusters();
  clusters.rows[0] = hostile;
  const Page page{hostile,
                  hostile,
                  true,
                  {hostile},
                  {{hostile, hostile}},
                  {{1, {{hostile, 1}, {"test_" + hostile, 2}}}},
                  {{hostile, 1}},
                  {hostile, hostile},
                  Confusion{2, {1, 2, 3, 4}},
                  clusters,
                  hostile};
  const std::string html = render(page);
  EXPECT_THAT(html, HasSubstr("&#34;&#39;&#62;&#60;/pre&#62;"));
  for (const char* raw : {"<script", "\"'>", "&lt;"}) EXPECT_THAT(html, Not(HasSubstr(raw)));
}

TEST(Page, ACurveRunsThroughItsValues) {
  // The axis runs from 1 to 5, and the page's y downwards.
  EXPECT_THAT(render(with_losses({5, 2, 1})), HasSubstr(R"(points="0,0 50,75 100,100 ")"));
  EXPECT_THAT(render(with_losses({100, 1, NAN, 0.01})), HasSubstr(R"("0,0 33.33,50 100,100 ")"));
}

TEST(Page, NoRangeOfValuesBreaksAChart) {
  const std::vector<std::vector<double>> cases{{},
                                               {0},
                                               {0, 0},
                                               {-3},
                                               {7, 7, 7},
                                               {NAN},
                                               {1, 1 + 1e-15},
                                               {1e-40, 1e38},
                                               {-1e38, 1e38},
                                               {INFINITY, 1},
                                               {1e-45, 0}};
  for (const std::vector<double>& losses : cases) {
    const std::string html = render(with_losses(losses));
    EXPECT_THAT(html, Not(::testing::ContainsRegex("[\" ,>-](nan|inf)[%, <]")));
    EXPECT_LT(html.size(), 10'000);
  }
}

TEST(Page, StaysSmallWithAThousandEpochsAndClasses) {
  Page page = with_losses(std::vector(1000, 0.5));
  page.confusion = {1000, std::vector<int64_t>(1'000'000, 1)};
  page.confusion->counts[17 * 1000 + 999] = 42;
  const std::string html = render(page);
  EXPECT_THAT(html, HasSubstr("17 <i>taken for</i> 999<td>42"));
  EXPECT_LT(html.size(), 150'000);
}

TEST(Page, ClustersShowRowNumbersOrThumbnails) {
  Page page{.clusters = two_clusters()};
  EXPECT_THAT(render(page), HasSubstr("rows 13, 14"));
  page.clusters->images.assign(4, {1, 1, 3, {1, 2, 3}});
  // As Pillow reads it, this is one pixel of red 1, green 2 and blue 3.
  EXPECT_THAT(render(page),
              HasSubstr(R"(title="13" src="data:image/bmp;base64,)"
                        "Qk06AAAAAAAAADYAAAAoAAAAAQAAAAEAAAABABgAAAAAAAAAAAAAAAAAAAAAAA"
                        "AAAAAAAAAAAwIBAA==\""));
  page.clusters->embeddings[0] = NAN;
  EXPECT_THAT(render(page), HasSubstr("not finite"));
}

}  // namespace
}  // namespace tenon::reports
