#include "client/doctor/slurm.h"

#include <gmock/gmock.h>

#include "client/doctor/hooks.h"
#include "client/doctor/slurm_conf.h"
#include "common/digest.h"
#include "common/scratch_directory.h"
#include "tests/unit/doctor/findings.h"

namespace preheat::client::doctor {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;
using testing::StartsWith;

SlurmConf parse(const std::string& text, std::map<fs::path, std::string> files = {}) {
  files["/s/slurm.conf"] = text;
  return parse_slurm_conf("/s/slurm.conf", [&](const fs::path& path) {
    return std::map{std::pair(path, files.at(path))};
  });
}

NodeFacts node_with(const std::string& slurm_conf, bool drains = true) {
  auto known =
      known_from(R"({"slurm": {"role": "COMPUTE_NODE"}, "daemon": {"run_dir": "/run/preheat"},
                              "config": {"is_known": true, "prolog_seconds": 10}})");
  known.mutable_config()->set_drains(drains);
  *known.mutable_slurm()->mutable_options() = options_of(parse(slurm_conf));
  return known;
}

HookFile good(const std::string& path) {
  return {.path = path, .exists = true, .is_executable = true, .is_open_to_all = true};
}

HookFiles through(const HookFile& script) { return {{script}, {script, good("/usr/bin/preheat")}}; }

TEST(SlurmConf, ReadsItAsSlurmDoes) {
  const auto options = options_of(
      parse("ClusterName=Big\r\n#Prolog=/no\nPROLOG = \"/a b/p\" # why\r\nINCLUDE %c/more.conf\n"
            "schedulerparameters=x,\\\nNoHold_on_prolog_fail\nTaskProlog=/t\\#1\n",
            {{"/s/big/more.conf", "include last\nJobRequeue=1"},
             {"/s/big/last", "JobRequeue=0\nepilog=/e/*"}}));
  EXPECT_THAT(options.prologs(), ElementsAre("/a b/p"));
  EXPECT_THAT(options.epilogs(), ElementsAre("/e/*"));
  EXPECT_EQ(options.task_prolog(), "/t#1");
  EXPECT_FALSE(options.holds_on_prolog_failure());
  EXPECT_TRUE(options.requeues());
  EXPECT_THROW(parse("Include slurm.conf"), Error);
}

TEST(SlurmConf, FindsANodeByEitherName) {
  const auto conf = parse(
      "NodeName=cpu[1-2]\nNodeName=DEFAULT Gres=gpu:h100:8\nnodename=GPU[01-04] CPUs=4\n"
      "NodeName=x[1-2] NodeHostname=box[1-2].example Gres=gpu:2\nPartitionName=p Nodes=login");
  EXPECT_EQ(gres_gpus_of(conf, "cpu2"), 0U);
  EXPECT_EQ(gres_gpus_of(conf, "gpu03"), 8U);
  EXPECT_EQ(gres_gpus_of(conf, "box1"), 2U);
  EXPECT_EQ(gres_gpus_of(conf, "login"), std::nullopt);
}

TEST(SlurmConf, ComparesWithWhatANewerControllerShows) {
  const auto running = options_of(parse_shown_config(
      "Configuration data as of 2026\nEpilog = (null)\nHealthCheckInterval = 300 sec\n"
      "Prolog[0] = /s/a\nProlog[1] = /b\nPrologEpilogTimeout = 65534\nSlurmdUser = root(0)\n"));
  EXPECT_EQ(running.prolog_timeout_seconds(), 0U);
  EXPECT_EQ(running.slurmd_user(), "root");
  const std::string same = "Prolog=a\nProlog=/b\nHealthCheckInterval=300\n";
  EXPECT_THAT(differences(options_of(parse(same)), running), IsEmpty());
  EXPECT_THAT(differences(options_of(parse(same + "Epilog=/e\nJobRequeue=0")), running),
              ElementsAre("Epilog", "JobRequeue"));
}

TEST(JudgeRequeue, MattersOnceDrainingIsOn) {
  const std::string nohold = "SchedulerParameters=nohold_on_prolog_fail\n";
  EXPECT_THAT(said(judge_requeue(node_with(nohold))), StartsWith("ok"));
  EXPECT_THAT(said(judge_requeue(node_with(nohold + "JobRequeue=0"))),
              StartsWith("fault: with JobRequeue=0"));
  EXPECT_THAT(said(judge_requeue(node_with(nohold + "SchedulerParameters=defer"))),
              StartsWith("fault: without nohold"));
  EXPECT_THAT(said(judge_requeue(node_with("", false))), StartsWith("skipped: draining is off"));
  EXPECT_THAT(said(judge_requeue(NodeFacts())), StartsWith("could_not_tell"));
}

class FindHookFiles : public testing::Test {
 protected:
  [[nodiscard]] std::string write(const std::string& name, const std::string& text) const {
    const auto path = directory.path() / name;
    fs::create_directories(path.parent_path());
    replace_file(path, "#!/bin/sh\n" + text, 0755, Durability::process_crash);
    return path;
  }

  [[nodiscard]] HookFiles search(const std::string& text, const Hook& hook = epilog) const {
    return find_hook_files({write("hook", text)}, false, {hook.topic.name, hook.word}, {});
  }

  [[nodiscard]] std::string last_in_chain(const std::string& text) const {
    const auto chain = search(text).chain;
    return chain.empty() ? "" : chain.back().path;
  }

  ScratchDirectory directory{"/tmp/preheat-test-" + random_name()};
};

TEST_F(FindHookFiles, FindsTheCallAndTheRunDirectory) {
  const std::string text =
      "# /old/preheat hook prolog\nbin=\"/opt/p\"\nexport PREHEAT_RUN_DIR=/run/p\n"
      "said=$(\"$bin/preheat\" hook prolog) || true\n";
  const auto chain = search(text, prolog).chain;
  ASSERT_EQ(chain.size(), 2U);
  EXPECT_EQ(chain[1].path, "/opt/p/preheat");
  EXPECT_EQ(chain[0].run_dir, "/run/p");
  EXPECT_FALSE(chain[0].has_dos_line_ends);
  EXPECT_EQ(last_in_chain(text), "");
}

TEST_F(FindHookFiles, IgnoresQuotes) {
  EXPECT_EQ(last_in_chain("bin=\"/my tools/bin\"\n\"$bin/preheat\" hook epilog"),
            "/my tools/bin/preheat");
  EXPECT_EQ(last_in_chain("sh -c '/none/preheat hook epilog'"), "/none/preheat");
  EXPECT_EQ(last_in_chain("x=\"$(\"/none/preheat\" hook epilog)\""), "/none/preheat");
}

TEST_F(FindHookFiles, FollowsWhatMayRunAndNoUsersFiles) {
  const std::string parts = fs::path(write("p.d/ours", "/none/preheat hook epilog")).parent_path();
  EXPECT_EQ(last_in_chain("/none/nhc; " + parts + "/ours"), "/none/preheat");
  EXPECT_EQ(last_in_chain("run-parts --report " + parts), "/none/preheat");
  EXPECT_EQ(last_in_chain("for f in \"$(dirname \"$0\")\"/p.d/*; do $f; done"), "/none/preheat");
  EXPECT_EQ(last_in_chain("d=/none/preheat/slurm\n$d/epilog"), "/none/preheat/slurm/epilog");
  EXPECT_EQ(last_in_chain("rm -rf " + parts + "/*"), "");
}

TEST_F(FindHookFiles, DoubtsOnlyWhereAPathIsComputed) {
  EXPECT_EQ(search("rm -rf /tmp/* $TMPDIR/*").doubt, "");
  for (const char* text : {"$ETC/preheat/slurm/epilog", "for f in $DIR/*; do $f; done",
                           "run-parts $DIR", "/bin/preheat hook $1"}) {
    EXPECT_THAT(search(text).doubt, HasSubstr("computes what it runs")) << text;
  }
}

TEST(JudgeHook, NamesWhatKeepsAScriptFromRunning) {
  const auto known = node_with("Prolog=/p\nTaskProlog=/p");
  const auto with = [&](const Hook& hook, const std::function<void(HookFile&)>& change) {
    auto script = good("/p");
    change(script);
    return said(judge_hook(known, hook, through(script)));
  };
  EXPECT_EQ(with(prolog, [](HookFile&) {}),
            "ok: /p runs /usr/bin/preheat; no run is recorded yet -> \n");
  EXPECT_EQ(with(prolog, [](HookFile& file) { file.is_executable = false; }),
            "fault: /p is not executable -> chmod 755 /p\n");
  EXPECT_THAT(with(prolog, [](HookFile& file) { file.is_open_to_all = false; }), StartsWith("ok"));
  EXPECT_THAT(with(task_prolog, [](HookFile& file) { file.is_open_to_all = false; }),
              StartsWith("fault"));
  EXPECT_THAT(with(prolog, [](HookFile& file) { file.is_hidden = true; }),
              StartsWith("could_not_tell"));
  EXPECT_THAT(with(prolog, [](HookFile& file) { file.run_dir = "/run/preheat/"; }),
              StartsWith("ok"));
  EXPECT_THAT(with(prolog, [](HookFile& file) { file.run_dir = "/x"; }),
              HasSubstr("export PREHEAT_RUN_DIR=/run/preheat in /p"));
  auto without_commands = through(good("/p"));
  without_commands.finds_slurm_commands = false;
  EXPECT_THAT(said(judge_hook(known, prolog, without_commands)), HasSubstr("export a PATH"));
}

TEST(JudgeHook, ADeadEndIsAFaultUnlessThereIsDoubt) {
  auto known = node_with("Epilog=/e");
  HookFiles files{.configured = {good("/e")}};
  EXPECT_THAT(said(judge_hook(known, epilog, files)),
              AllOf(StartsWith("fault"), HasSubstr("call /etc/preheat/slurm/epilog from it")));
  files.doubt = "/e is not a script";
  EXPECT_THAT(said(judge_hook(known, epilog, files)), StartsWith("could_not_tell"));
  known.mutable_slurm()->set_role(v1::DoctorReport::LOGIN_NODE);
  EXPECT_THAT(said(judge_hook(known, epilog, {})), StartsWith("skipped"));
  EXPECT_THAT(said(judge_hook(known, prolog, {})), StartsWith("fault: Prolog is not set"));
}

TEST(JudgeHook, ARecordedRunProvesTheCallUntilSomethingChanges) {
  auto known = node_with("Epilog=/e\nTaskProlog=/e");
  HookFiles files{.configured = {good("/e")}, .changed_at = 100};
  EXPECT_THAT(said(judge_hook(known, epilog, files, LastRun{200})),
              AllOf(StartsWith("ok: the last run"), HasSubstr("succeeded")));
  EXPECT_THAT(said(judge_hook(known, epilog, files, LastRun{50})), StartsWith("fault"));
  EXPECT_THAT(said(judge_hook(known, task_prolog, files, LastRun{200})), StartsWith("fault"));
  known.mutable_slurm()->set_changed_at(300);
  EXPECT_THAT(said(judge_hook(known, epilog, files, LastRun{200})), StartsWith("fault"));
}

TEST(JudgeHook, AFailedRunIsAFaultUntilTheDaemonRestarts) {
  auto known = node_with("Epilog=/e\nTaskProlog=/e");
  const auto judged = [&](const Hook& hook) {
    return said(judge_hook(known, hook, through(good("/e")), LastRun{200, "timed out"}));
  };
  EXPECT_THAT(judged(epilog), StartsWith("ok")) << "a dead daemon is the daemon's finding";
  known.mutable_daemon()->mutable_status();
  EXPECT_THAT(judged(epilog), AllOf(StartsWith("fault"), HasSubstr("failed: timed out")));
  EXPECT_THAT(judged(task_prolog), AllOf(StartsWith("ok"), HasSubstr("failed: timed out")));
  known.mutable_daemon()->set_started_at(300);
  EXPECT_THAT(judged(epilog), AllOf(StartsWith("ok"), HasSubstr("failed: timed out")));
}

TEST(JudgeHook, SeesSettingsThatWorkAgainstIt) {
  const auto judged = [](const Hook& hook, const std::string& more, bool drains = true) {
    const auto known =
        node_with("Prolog=/p\nHealthCheckProgram=/p\nHealthCheckInterval=9\n" + more, drains);
    return said(judge_hook(known, hook, through(good("/p"))));
  };
  EXPECT_THAT(judged(prolog, "PrologEpilogTimeout=20"),
              HasSubstr("PrologEpilogTimeout=37 or more"));
  EXPECT_THAT(judged(prolog, "PrologEpilogTimeout=20", false), StartsWith("ok"));
  EXPECT_THAT(judged(prolog, "SlurmdUser=slurm"), HasSubstr("SlurmdUser=root"));
  EXPECT_THAT(judged(health_check, "HealthCheckInterval=0"), HasSubstr("never runs"));
  EXPECT_THAT(judged(health_check, "HealthCheckNodeState=NONDRAINED_IDLE"), HasSubstr("resumed"));
  EXPECT_THAT(judged(health_check, "HealthCheckNodeState=IDLE,CYCLE"), StartsWith("ok"));
}

}  // namespace
}  // namespace preheat::client::doctor
