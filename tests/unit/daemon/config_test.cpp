#include "daemon/config/config.h"

#include <gmock/gmock.h>

#include "common/digest.h"
#include "common/scratch_directory.h"

namespace preheat::daemon {
namespace {

using testing::HasSubstr;

Config load(const std::string& text, std::map<std::string, std::string> flags = {}, uid_t uid = 0) {
  const ScratchDirectory directory("/tmp/preheat-test-" + random_name());
  replace_file(directory.path() / "p.toml", text, 0600, Durability::process_crash);
  return load_config({.uid = uid, .file = directory.path() / "p.toml", .flags = std::move(flags)});
}

std::string error_for(const std::string& text) {
  try {
    load(text);
  } catch (const Error& error) {
    return error.fault() == Fault::bad_input ? error.what() : "another fault";
  }
  return "none";
}

TEST(Config, DefaultsFollowTheUser) {
  EXPECT_EQ(load("").run_dir, "/run/preheat");
  EXPECT_EQ(load("").state_dir, "/var/lib/preheat");
  EXPECT_FALSE(load("").drain.enabled());
  EXPECT_EQ(load("", {}, 1234).run_dir, "/tmp/preheat-1234");
  EXPECT_FALSE(load("", {}, 1234).serves_everyone);
}

TEST(Config, AFlagBeatsTheFile) {
  const auto config = load("run_dir = '/a'\nsysfs = '/s/'", {{"run_dir", "/b"}});
  EXPECT_EQ(config.run_dir, "/b");
  EXPECT_EQ(config.state_dir, "/b/state");
  EXPECT_EQ(config.sysfs, "/s");
}

TEST(Config, ReadsAFileFromWindows) {
  const auto config = load(
      "\xef\xbb\xbf[cache]\r\n  max_size = \" 20 gib \"\r\n[drain]\r\nenabled = "
      "\"Yes\"\r\nmax_nodes = \"10 %\"\r\n");
  EXPECT_EQ(config.cache.max_size, 20 * gibibyte);
  EXPECT_TRUE(config.drain.enabled());
  EXPECT_DOUBLE_EQ(config.drain.max_share(), 0.1);
}

TEST(Config, ReadsTheCausesThatDrain) {
  EXPECT_THAT(load("[drain]\ncauses = 'GPU-Lost, pcie'").drain.causes(),
              testing::ElementsAre(v1::Fault::GPU_LOST, v1::Fault::PCIE));
  const auto causes = load("[drain]\ncauses = ['default', 'port']").drain.causes();
  EXPECT_THAT(causes, testing::IsSupersetOf({v1::Fault::UNUSABLE, v1::Fault::PORT}));
  EXPECT_THAT(causes, testing::Not(testing::Contains(v1::Fault::LEFTOVER_PROCESS)));
}

TEST(Config, ReadsWhatWasPastedFromAPage) {
  const auto config = load(
      "local_dir = '/a\u00a0b'\r# A Mac's line ends\r[cache]\rmax_size\u00a0= "
      "\u201c20\u00a0GiB\u201d\r"
      "\ufeff[drain]\renabled = 1\rmax_nodes = '10\u202f%'\r");
  EXPECT_EQ(config.cache.local_dir, "/a\u00a0b");
  EXPECT_EQ(config.cache.max_size, 20 * gibibyte);
  EXPECT_TRUE(config.drain.enabled());
  EXPECT_DOUBLE_EQ(config.drain.max_share(), 0.1);
}

TEST(Config, ReadsRatesAsTheyArePrintedAndListsAsOneText) {
  const auto config = load(
      "shared_store = 'OFF'\n[sharing]\npublish_rate = '50 MB/s'\n[cache]\nreserve = 0\n"
      "[check]\nmin_memory_bandwidth = '2.5 TB/s'\nmin_host_link = '40 GB'\n"
      "min_fp32 = '60 TFLOP/s'\nmin_fp64 = 20e12\ngres_gpus = '/dev/nvidia1, /dev/nvidia2'\n"
      "[rollout]\nusers = 'alice; bob'");
  EXPECT_EQ(config.sharing.store, "");
  EXPECT_EQ(config.sharing.publish_rate, 50'000'000U);
  EXPECT_EQ(config.cache.reserve, 0U);
  EXPECT_EQ(config.check.min_rate("min_memory_bandwidth"), 2.5e12);
  EXPECT_EQ(config.check.min_rate("min_host_link"), 40e9);
  EXPECT_EQ(config.check.min_rate("min_fp32"), 60e12);
  EXPECT_EQ(config.check.min_rate("min_fp64"), 20e12);
  EXPECT_THAT(config.check.gres_gpus, testing::ElementsAre("/dev/nvidia1", "/dev/nvidia2"));
  EXPECT_THAT(config.rollout.users, testing::ElementsAre("alice", "bob"));
}

TEST(Config, AFlagsPathMayBeRelative) {
  EXPECT_EQ(load("", {{"local_dir", "$x"}}).cache.local_dir, fs::current_path() / "$x");
}

TEST(Config, RefusesWhatItCouldMisread) {
  const std::map<std::string, std::string> cases{
      {"[cache]\nreserve = 5", ":2: reserve: 5 B is too small; give a unit"},
      {"[cache]\nmax_age = 30", ":2: max_age: \"30\" needs a unit"},
      {"[cache]\nmax_age = '1M'", "minutes or months"},
      {"[cache]\nmax_size = '1,5G'", "a comma is ambiguous"},
      {"[check]\nmin_memory_bandwidth = 2680", "too small; give a unit"},
      {"[check]\nmin_host_link = '200 Gb/s'", "bits or bytes"},
      {"[check]\nmin_fp32 = 60", "like \"40 TFLOP/s\""},
      {"[drain]\nmax_nodes = 0.05", "write a percentage like \"5%\""},
      {"[drain]\ncauses = ['ports']", "did you mean \"port\""},
      {"[drain]\ncauses = []", "names no cause"},
      {"local_dir = 'scratch'", ":1: local_dir: \"scratch\" must start with /"},
      {"local_dir = '/a/$USER'", "variables are not expanded"},
      {"shared_store = '/s/${user}'", "variables are not expanded; write {user}"},
      {"[cache]\nshared_store = '{home}'", "go above the first table"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(error_for(text), HasSubstr(message));
}

TEST(Config, GivesTheLineAndTheParsersErrorForInvalidToml) {
  const std::map<std::string, std::string> cases{
      {"[cache]\r\nmax_size = 20 GiB # big\r\n", "p.toml:2: Error while parsing key-value pair"},
      {"[drain]\nenabled = True", "p.toml:2: Error while parsing boolean: expected 'true'"},
      {"[rollout]\nusers = [alice, bob]", "p.toml:2: Error while parsing value"},
      {"shared_store = {home}/x", "p.toml:1: Error while parsing key-value pair: expected '='"},
      {"[cache]\nmax_size = \"20G\n", "p.toml:2: Error while parsing string"},
      {"[cache]\nmax_size: 20G", "p.toml:2: Error while parsing key-value pair: expected '='"},
      {"[cache]\nmax_size =\n", "p.toml:2: Error while parsing key-value pair: expected value"},
      {"cache:\n", "p.toml:1: Error while parsing key-value pair: expected '='"},
      {"\n; note", "p.toml:2: Error while parsing root table"},
      {"```toml\n", "p.toml:1: Error while parsing root table"},
      {"\n\n# caf\xe9\n", "p.toml:3: Encountered invalid utf-8"},
      {"# a\n\xe9t\xe9 = 1", "p.toml:2: Encountered invalid utf-8"},
      {std::string("#\0\n\0", 4), "p.toml:1: Error while parsing comment"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(error_for(text), HasSubstr(message));
}

TEST(Config, NamesTheLineAndTheCause) {
  const std::map<std::string, std::string> cases{
      {"\n[Cache]", ":2: unknown key \"Cache\"; did you mean \"cache\"?"},
      {"[cache]\nmax_size = 20", ":2: max_size: 20 B is too small; give a unit"},
      {"[cache]\nlocal_dir = '/x'", ":2: unknown key \"local_dir\"; [cache] takes"},
      {"cache = 1", ":1: cache: expected a table"},
      {"shared_store = '/s'", "each user needs a directory of their own"},
      {"shared_store = '/s/{name}'", "unknown placeholder \"{name}\""},
      {"shared_store = 's/{user}'", "must start with / or {home}"},
      {"local_dir = '~/x'", "spell ~ out"},
      {"run_dir = '/" + std::string(120, 'x') + "'", "too long for a socket"},
      {"[tools.x]\nshare = true", ":1: x: a new tool needs its variable"},
      {"[tools.pocl]\nentry = 'a'", ":2: entry: the pattern needs a (group)"},
      {"[tools.pocl]\ndirectories = { A = '../b' }", ":2: A: give \"\""},
      {"[tools.pocl]\nsettings = { 'A B' = '1' }", "a variable's name"},
      {"[tools.pocl]\nformats = { gif = '.' }", "unknown format"}};
  for (const auto& [text, message] : cases) EXPECT_THAT(error_for(text), HasSubstr(message));
}

TEST(Config, ASiteChangesRemovesAndAddsTools) {
  const auto tools = load(
                         "[tools.jax]\nopt_in = false\n[tools.cuda]\nenabled = "
                         "false\n[tools.mine]\ndirectories = { MINE = '' }")
                         .cache.tools;
  const auto find = [&](const char* name) {
    return std::ranges::find(tools, name, &internal::Tool::name);
  };
  EXPECT_FALSE(find("jax")->opt_in());
  EXPECT_TRUE(find("jax")->share());
  EXPECT_EQ(find("cuda"), tools.end());
  EXPECT_TRUE(find("mine")->directories().contains("MINE"));
}

}  // namespace
}  // namespace preheat::daemon
