// The files that reporters and exporters may claim in a run's folder.
#include "loading/helpers.hpp"
#include "tenon/export.hpp"
#include "tenon/report.hpp"

namespace tenon::test {
namespace {

void add_one(const std::function<void(const Registrar&)>& offer) {
  add_plugin(Context(), [&](tenon_registrar* registrar) {
    declare(registrar, "acme");
    offer(Registrar(registrar));
  });
}

void add_reporter(const char* files, bool has_callback = true) {
  Reporter reporter{files};
  if (has_callback) reporter.summarize = [](RunReport) {};
  add_one([&](const Registrar& to) { offer_reporter(to, {"acme.one", ""}, reporter); });
}

void add_exporter(const char* suffix) {
  add_one(
      [&](const Registrar& to) { offer_exporter(to, {"acme.one", ""}, suffix, [](ExportJob) {}); });
}

TEST(Reporter, NamesOnlyFilesOfItsOwn) {
  EXPECT_NO_THROW(add_reporter("one.csv|other.png"));
  EXPECT_NO_THROW(add_reporter(nullptr));
  for (const auto& [files, cause] : {std::pair{"one|run.json", "Tenon itself writes"},
                                     {".lock", "Tenon itself writes"},
                                     {"report.html", "'html' of the plugin 'reports' writes"},
                                     {"best.onnx", "'onnx' of the plugin 'onnx' writes"},
                                     {"../one", "does not lie directly"},
                                     {"one/", "does not lie directly"},
                                     {"..", "does not lie directly"}}) {
    EXPECT_TRUE(fails([name = files] { add_reporter(name); }, cause)) << files;
  }
  EXPECT_TRUE(fails([] { add_reporter("one", false); }, "needs one of the callbacks"));
}

TEST(Exporter, HasASuffixThatTakesNoFileOfTheRun) {
  for (const char* suffix : {".acme", "-acme/", ".onnx"}) EXPECT_NO_THROW(add_exporter(suffix));
  for (const auto& [suffix, cause] : {std::pair{".safetensors", "Tenon itself writes"},
                                      {".safetensors/", "Tenon itself writes"},
                                      {"/../", "does not lie directly"},
                                      {"/", "needs a suffix"},
                                      {nullptr, "needs a suffix"}}) {
    EXPECT_TRUE(fails([given = suffix] { add_exporter(given); }, cause));
  }
}

}  // namespace
}  // namespace tenon::test
