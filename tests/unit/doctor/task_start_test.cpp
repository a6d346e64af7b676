#include "client/doctor/task_start.h"

#include <gmock/gmock.h>

#include "tests/unit/doctor/findings.h"

namespace preheat::client::doctor {
namespace {

class TaskStart : public testing::Test {
 protected:
  [[nodiscard]] std::string judged() const {
    return said(judge_task_start(known, stack, files, {task_prolog.topic.ok("the hook")}));
  }

  void use_plugin(std::vector<std::string> options = {}) {
    files = {};
    stack.plugin = StackEntry{.path = "/lib/preheat_spank.so", .options = std::move(options)};
    stack.build = PluginBuild{.slurm = {23, 11, 0}, .program_directory = "/usr/bin"};
    stack.has_programs = true;
  }

  NodeFacts known =
      known_from(R"({"slurm": {"role": "COMPUTE_NODE", "options": {"task_prolog": "/t"}}})");
  HookFiles files{.configured = {{.path = "/etc/preheat/slurm/task-prolog"}},
                  .chain = {{.path = "/etc/preheat/slurm/task-prolog"},
                            {.path = "/usr/bin/preheat-task-prolog"}}};
  PluginStack stack{.file = "/etc/slurm/plugstack.conf",
                    .has_pyxis = true,
                    .slurm = SlurmVersion{23, 11, 4},
                    .mount_points = {"/run/preheat/cache", "/run/preheat/jobs",
                                     "/etc/preheat/slurm", "/usr/bin/preheat-task-prolog"}};
};

TEST_F(TaskStart, UnderPyxisEachFileOfTheTaskPrologNeedsAMount) {
  EXPECT_EQ(judged(), "ok: the hook -> \n");
  stack.mount_points.pop_back();
  EXPECT_THAT(judged(), testing::HasSubstr("task-prolog, so container jobs get no caches"));
  stack.mount_points.back() = "/etc/preheat/slu";
  EXPECT_THAT(judged(), testing::HasSubstr("slurm/task-prolog, so container jobs fail -> replace"));
  use_plugin();
  files.configured = {{.path = "/site/own"}};
  EXPECT_THAT(judged(), testing::HasSubstr("/site/own, so container jobs fail"));
  stack.has_pyxis = false;
  EXPECT_THAT(judged(), testing::StartsWith("ok"));
}

TEST_F(TaskStart, SomeReleasesFailAnyTaskPrologInAContainer) {
  for (const auto& [version, fails] :
       {std::pair("slurm 24.05.8", false), std::pair("slurm-wlm 24.11.6\n", true),
        std::pair("slurm 24.11.7", false), std::pair("slurm 25.05.1-2", true),
        std::pair("slurm 25.05.2", false)}) {
    stack.slurm = parse_slurm_version(version);
    EXPECT_EQ(judged().starts_with("fault: under Slurm"), fails) << version;
  }
}

TEST_F(TaskStart, ThePluginsOptionsAndFileAreChecked) {
  use_plugin({"summary", "run_dir=/run/preheat/"});
  EXPECT_THAT(judged(), testing::StartsWith("ok"));
  stack.other_writer = "bob owns /lib";
  EXPECT_THAT(judged(), testing::HasSubstr("runs as root, and bob owns /lib"));
  use_plugin({"sumary", "run_dir=/run/other"});
  EXPECT_THAT(judged(), testing::HasSubstr("unknown option \"sumary\""));
  EXPECT_THAT(judged(), testing::HasSubstr("add run_dir=/run/preheat to its line"));
  stack.build.reset();
  stack.plugin_problem = "it is missing";
  EXPECT_THAT(judged(), testing::HasSubstr("it is missing, so tasks never find their caches"));
}

TEST_F(TaskStart, WhatCannotBeSeenIsNoFault) {
  stack = {.file = "/p", .error = "you may not"};
  EXPECT_THAT(judged(), testing::StartsWith("could_not_tell"));
  stack = {};
  known.mutable_slurm()->mutable_options()->clear_task_prolog();
  EXPECT_THAT(judged(), testing::StartsWith("skipped"));
}

TEST(PluginStackFiles, AreReadAsSlurmAndEnrootDo) {
  const std::map<fs::path, std::string> texts{
      {"/s/plugstack.conf", "# optional a.so\ninclude d/*\nOPTIONAL b.so\noptional\tc.so x y#z"},
      {"/s/d/*", "required spank_pyxis.so\n"},
      {"/loop", "include loop"}};
  const auto read = [&](const fs::path& path) { return std::map{std::pair(path, texts.at(path))}; };
  const auto entries = parse_plugin_stack("/s/plugstack.conf", read);
  ASSERT_EQ(entries.size(), 2U);
  EXPECT_TRUE(entries[0].is_required);
  EXPECT_THAT(entries[1].options, testing::ElementsAre("x", "y"));
  EXPECT_THROW(static_cast<void>(parse_plugin_stack("/loop", read)), Error);
  EXPECT_THAT(mount_points_in("#/a /a\ntmpfs /run\n/b /my\\040b/ none bind 0 0\n/c\n"),
              testing::ElementsAre("/my b", "/c"));
}

}  // namespace
}  // namespace preheat::client::doctor
