// What a plugin may register, and the host table's errors and messages.
#include <thread>

#include "loading/helpers.hpp"
#include "tenon/testing.h"

namespace tenon::test {
namespace {

constexpr tenon_layer kLayer = {sizeof(tenon_layer),
                                [](void*, tenon_scope*, const tenon_attrs*, tenon_value*,
                                   tenon_value**) -> tenon_status { return TENON_OK; }};

class Registration : public ::testing::Test {
 protected:
  // Its `release` counts in `released`.
  tenon_component component(const char* name) {
    return {sizeof(tenon_component), name, "help", nullptr, 0, &released, [](void* count) {
              ++*static_cast<int*>(count);
            }};
  }

  template <class Table>
  void offer(tenon_status (*call)(tenon_registrar*, const tenon_component*, const Table*),
             const tenon_component& offered, const Table& table, const char* plugin = "acme") {
    add_plugin(*context, [&](tenon_registrar* registrar) {
      declare(registrar, plugin);
      check(call(registrar, &offered, &table));
    });
  }

  template <class Table>
  void expect_refused(tenon_status (*call)(tenon_registrar*, const tenon_component*, const Table*),
                      const char* name, const Table& table, const char* cause) {
    released = 0;
    EXPECT_TRUE(fails([&] { offer(call, component(name), table); }, cause));
    EXPECT_EQ(released, 1) << cause;
  }

  int released = 0;
  std::optional<Context> context{std::in_place};
};

TEST_F(Registration, ReleasesAComponentOnceWithItsContext) {
  offer(host->register_layer, component("mine"), kLayer);
  EXPECT_EQ(released, 0);
  context.reset();
  EXPECT_EQ(released, 1);
}

TEST_F(Registration, RefusesATakenNameAndSaysWhoHasIt) {
  offer(host->register_layer, component("mine"), kLayer, "first");
  expect_refused(host->register_layer, "mine", kLayer, "already offered by the plugin 'first'");
  EXPECT_TRUE(fails([&] { offer(host->register_layer, component("other"), kLayer, "first"); },
                    "a plugin named 'first' is already loaded"));
}

TEST_F(Registration, KeepsNothingOfAPluginThatIgnoresARefusal) {
  const auto twice = [&](tenon_registrar* registrar) {
    declare(registrar, "acme");
    const tenon_component mine = component("mine");
    host->register_layer(registrar, &mine, &kLayer);
    host->register_layer(registrar, &mine, &kLayer);
  };
  EXPECT_TRUE(fails([&] { add_plugin(*context, twice); }, "'mine' is already offered"));
  EXPECT_EQ(released, 2);
  EXPECT_TRUE(find_plugin(*context, "acme").is_null());
  offer(host->register_layer, component("mine"), kLayer);
}

TEST_F(Registration, NamesTheMissingCallbackOfEveryKind) {
  expect_refused(host->register_op, "acme.op", sized<tenon_op>(), "'infer'");
  expect_refused(host->register_layer, "x", sized<tenon_layer>(), "'build'");
  expect_refused(host->register_loss, "x", sized<tenon_loss>(), "'build'");
  expect_refused(host->register_optimizer, "x", sized<tenon_optimizer>(), "'update'");
  expect_refused(host->register_schedule, "x", sized<tenon_schedule>(), "'factor'");
  expect_refused(host->register_clusterer, "x", sized<tenon_clusterer>(), "'iterate'");
  expect_refused(host->register_data_source, "x", sized<tenon_data_source>(), "'load'");
  expect_refused(host->register_backend, "x", sized<tenon_backend>(), "'count_devices'");
  expect_refused(host->register_kernel, "acme.op", {sizeof(tenon_kernel_source), "x"}, "'prepare'");
}

TEST_F(Registration, RefusesUnusableNamesAndOptions) {
  expect_refused(host->register_layer, "", kLayer, "has no name");
  expect_refused(host->register_op, "swish", sized<tenon_op>(), "needs a namespace");
  expect_refused(host->register_op, "tenon.sin", sized<tenon_op>(), "Tenon's own namespace");
  expect_refused(host->register_op, "layers.sin", sized<tenon_op>(), "Tenon's own namespace");
  expect_refused(host->register_backend, "auto", sized<tenon_backend>(), "other than 'auto'");
  auto optimizer = sized<tenon_optimizer>();
  optimizer.update = [](auto...) -> tenon_status { return TENON_OK; };
  expect_refused(host->register_optimizer, "x", optimizer, "option 'lr'");

  tenon_option option{sizeof(option), "width", "", TENON_OPTION_INT};
  const std::array<const tenon_option*, 2> options = {&option, &option};
  tenon_component mine = component("mine");
  mine.options = options.data();
  mine.option_count = options.size();
  const auto offer_mine = [&] { offer(host->register_layer, mine, kLayer); };
  EXPECT_TRUE(fails(offer_mine, "two options named 'width'"));
  option.kind = 99;
  EXPECT_TRUE(fails(offer_mine, "unknown kind 99"));
  option = {sizeof(option), "repeat", "", TENON_OPTION_INT};
  mine.option_count = 1;
  EXPECT_TRUE(fails(offer_mine, "cannot have an option 'repeat'"));
}

TEST_F(Registration, RefusesAnotherMajorVersionWithBothNumbers) {
  const auto future = [](tenon_registrar* registrar) {
    host->declare_plugin(registrar, TENON_ABI_MAJOR + 7, 3, "acme", "1");
  };
  EXPECT_TRUE(fails([&] { add_plugin(*context, future); },
                    text("ABI ", TENON_ABI_MAJOR + 7, ".3, but this Tenon has ABI ",
                         TENON_ABI_MAJOR, ".", TENON_ABI_MINOR),
                    TENON_ERROR_UNSUPPORTED));
}

TEST_F(Registration, TakesOlderAndNewerMinorVersions) {
  for (const uint32_t minor : {0, TENON_ABI_MINOR + 5}) {
    const std::string name = text("minor", minor);
    add_plugin(*context, [&](tenon_registrar* registrar) {
      check(host->declare_plugin(registrar, TENON_ABI_MAJOR, minor, name.c_str(), "1"));
    });
    EXPECT_FALSE(find_plugin(*context, name).is_null());
  }
}

TEST_F(Registration, ReadsNothingPastAShortStruct) {
  tenon_component old = component("old");
  old.size = offsetof(tenon_component, help);
  old.option_count = 99;
  offer(host->register_layer, old, kLayer);
  EXPECT_EQ(find_plugin(*context, "acme").at("layers"),
            Json::parse(R"([{"name": "old", "help": "", "options": []}])"));
  context.emplace();
  EXPECT_EQ(released, 0);

  expect_refused(host->register_layer, "x", {offsetof(tenon_layer, build), kLayer.build},
                 "'build'");
  expect_refused(host->register_layer, "x", {0, kLayer.build}, "has no size");
}

TEST_F(Registration, IgnoresTheEndOfALongStruct) {
  struct {
    tenon_layer layer = kLayer;
    std::array<char, 4096> later{};
  } grown;
  grown.layer.size = sizeof(grown);
  grown.later.fill('x');
  offer(host->register_layer, component("new"), grown.layer);
  EXPECT_EQ(find_plugin(*context, "acme").at("layers").at(0).at("name"), "new");
}

TEST_F(Registration, KeepsWhatItKnowsOfANewerPluginsOptions) {
  struct Grown {
    tenon_option option;
    std::array<int64_t, 4> later{-1, -1, -1, -1};
  };
  Grown width{{sizeof(Grown), "width", "", TENON_OPTION_INT, "3", nullptr, 1, 8}};
  const Grown mode{{sizeof(Grown), "mode", "", TENON_OPTION_TEXT, "'a'", "a|b"}};
  const std::array<const tenon_option*, 2> options = {&width.option, &mode.option};
  tenon_component mine = component("mine");
  mine.options = options.data();
  mine.option_count = options.size();
  offer(host->register_layer, mine, kLayer);

  const auto use = [&](const char* entry) {
    tenon_probe* probe = nullptr;
    check(tenon_probe_create(context->get(), "layer", entry, &probe));
    tenon_probe_destroy(probe);
  };
  use("{ type = 'mine' }");
  use("{ type = 'mine', width = 8, mode = 'b' }");
  EXPECT_TRUE(fails([&] { use("{ type = 'mine', width = 9 }"); }, "width"));
  EXPECT_TRUE(fails([&] { use("{ type = 'mine', mode = 'c' }"); }, "mode"));

  // What must not be ignored comes as a new kind.
  width.option.kind = TENON_OPTION_LISTS + 1;
  mine.name = "stricter";
  EXPECT_TRUE(fails([&] { offer(host->register_layer, mine, kLayer, "later"); }, "unknown kind"));
}

TEST_F(Registration, NeedsADeclarationFirst) {
  const tenon_component mine = component("mine");
  const auto hasty = [&](tenon_registrar* to) { host->register_layer(to, &mine, &kLayer); };
  EXPECT_TRUE(fails([&] { add_plugin(*context, hasty); }, "declare_plugin before"));
  EXPECT_EQ(released, 1);
  EXPECT_TRUE(fails([&] { add_plugin(*context, [](auto) {}); }, "does not call declare_plugin"));
}

TEST_F(Registration, DoesNotBlameASilentFailureOnAnEarlierOne) {
  host->fail(TENON_ERROR_INPUT, "an earlier failure");
  const auto silent = [](auto...) -> tenon_status { return TENON_ERROR_FAILED; };
  EXPECT_TRUE(fails([&] { context->add_plugin(silent); }, "gave no reason", TENON_ERROR_FAILED));
}

TEST(HostTable, HasEveryFunction) {
  const auto* table = reinterpret_cast<const char*>(tenon_get_host());
  ASSERT_EQ(tenon_get_host()->size, sizeof(tenon_host));
  for (size_t at = offsetof(tenon_host, fail); at < sizeof(tenon_host); at += sizeof(void*)) {
    EXPECT_NE(*reinterpret_cast<void* const*>(table + at), nullptr) << "at byte " << at;
  }
}

TEST(HostTable, TheFirstCallOfAProcessMayFail) {
  EXPECT_EQ(tenon_context_create(nullptr), TENON_ERROR_INPUT);
  EXPECT_TRUE(mentions(tenon_get_host()->last_error(), "is null"));
}

TEST(HostTable, KeepsAMessageForEachThread) {
  const tenon_host* table = tenon_get_host();
  table->fail(TENON_ERROR_INPUT, "here");
  std::thread([&] { table->fail(TENON_ERROR_INPUT, "there"); }).join();
  EXPECT_EQ(table->fail(TENON_ERROR_MEMORY, table->last_error()), TENON_ERROR_MEMORY);
  EXPECT_STREQ(table->last_error(), "here");
}

TEST(HostTable, SendsMessagesToTheLoggerWhileThereIsOne) {
  std::string seen;
  tenon_set_logger(
      [](void* user, tenon_log_level level, const char* message) {
        *static_cast<std::string*>(user) += text(level, message);
      },
      &seen);
  tenon_get_host()->log(TENON_LOG_WARNING, " heard");
  tenon_set_logger(nullptr, nullptr);
  tenon_get_host()->log(TENON_LOG_WARNING, " dropped");
  EXPECT_EQ(seen, "2 heard");
}

}  // namespace
}  // namespace tenon::test
