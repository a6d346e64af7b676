// What preheat reads from Slurm's files, and from its programs' output.
#include <gmock/gmock.h>

#include "common/digest.h"
#include "common/error.h"
#include "common/scratch_directory.h"
#include "common/slurm/gres.h"
#include "common/slurm/private_directories.h"
#include "common/slurm/slurmd.h"
#include "common/text.h"

namespace preheat {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Optional;

std::vector<std::string> files_in(const internal::GresOrder& order) {
  std::vector<std::string> gpus;
  for (const auto& gpu : order.gpus()) {
    gpus.push_back(join(std::vector(gpu.device_files().begin(), gpu.device_files().end()), "+"));
  }
  return gpus;
}

TEST(GresOrder, IsThePlaceInTheLogAndNotItsIndex) {
  EXPECT_THAT(
      files_in(parse_gres_order(
          "slurmd:     GRES[gpu] Type:a100 Count:1 Links:-1,0 File:/dev/nvidia7\n"
          "slurmd: Gres Name=gpu Type=a100 Count=1 Index=3 ID=7696487 File=/dev/nvidia3 "
          "Cores=0-3 CoreCnt=4 Links=-1,0 Flags=HAS_FILE,ENV_NVML\n"
          "[2026-01-01T00:00:00.000] Gres Name=gpu Type=(null) Count=4 Index=0 ID=7696487 "
          "File=/dev/nvidia[0-1,10],/dev/nvidia2 (null)\n"
          "Gres Name=shard Type=a100 Count=8 Index=3 ID=1 File=/dev/nvidia3\n"
          "Gres Name=gpu Type=(null) Count=0 ID=7696487 Links=(null)\n"
          "Gres Name=gpu Type=1g.5gb Count=1 Index=22 ID=7696487 "
          "File=/dev/nvidia4,/dev/nvidia-caps/nvidia-cap[21-22]\n")),
      ElementsAre("/dev/nvidia3", "/dev/nvidia0", "/dev/nvidia1", "/dev/nvidia10", "/dev/nvidia2",
                  "/dev/nvidia4+/dev/nvidia-caps/nvidia-cap21+"
                  "/dev/nvidia-caps/nvidia-cap22"));
}

TEST(GresOrder, ALineThatWouldShiftTheOthersIsRefused) {
  for (const char* rest : {"Count=2 ID=1", "Count=3 File=/dev/nvidia[0-1]", "File=/dev/nvidia0"}) {
    EXPECT_THROW(std::ignore = parse_gres_order(std::string("Gres Name=gpu ") + rest), Error);
  }
}

TEST(GresOrder, CardsAndLinksBecomeTheInventorysFiles) {
  const ScratchDirectory root(fs::canonical("/tmp") / ("preheat-test-" + random_name()));
  fs::create_directories(root.path() / "class/drm/card91/device/drm/renderD130");
  fs::create_directories(root.path() / "gpu5");
  fs::create_symlink("gpu5", root.path() / "by-path");
  auto order = parse_gres_order(fmt::format(
      "Gres Name=gpu Count=3 File=/dev/dri/card[91-92],{}/by-path", root.path().c_str()));
  resolve_device_files(order, root.path());
  EXPECT_THAT(files_in(order),
              ElementsAre("/dev/dri/renderD130", "/dev/dri/card92", root.path() / "gpu5"));
}

TEST(GresUsed, NamesTheIndicesOfAllTypes) {
  EXPECT_THAT(parse_gres_used("gpu:a100:3(IDX:0-1,3),gpu:l4:1(IDX:5),nic:2,mps:0\n"),
              Optional(ElementsAre("0", "1", "3", "5")));
  EXPECT_THAT(parse_gres_used("gpu:(null):0(IDX:N/A),shard:(null):1(IDX:2)"),
              Optional(ElementsAre("2")));
  for (const char* idle : {"", "(null)", "gpu:0", "gpu:(null):0", "gpu:0(IDX:N/A),shard:0(0/4)"}) {
    EXPECT_THAT(parse_gres_used(idle), Optional(IsEmpty())) << idle;
  }
}

TEST(GresUsed, DoesNotGuess) {
  for (const char* text : {"gpu:2", "gpu:0(IDX:N/A),shard:2(2/4,0/4)", "gpu:3(IDX:0,2)",
                           "gpu:1(IDX:N/A)", "gpu:2(IDX:0", "gpu:a100"}) {
    EXPECT_EQ(parse_gres_used(text), std::nullopt) << text;
  }
}

TEST(GresUsed, ComesFromAJobsLineForTheNode) {
  const auto* job =
      "JobId=7 JobName=x\n   NumNodes=3\n     Nodes=n[1-2] CPU_IDs=0 Mem=0 GRES=gpu:1(IDX:1)\n"
      "     Nodes=n3 CPU_IDs=0 Mem=0 GRES=\n";
  EXPECT_EQ(parse_job_gres(job, "n2"), "gpu:1(IDX:1)");
  EXPECT_EQ(parse_job_gres(job, "n3"), "");
  EXPECT_EQ(parse_job_gres(job, "n4"), std::nullopt);
}

std::string hidden_on(const std::string& node, const std::string& plugin, const std::string& text) {
  const auto read = [&](const fs::path& path) {
    return std::map{std::pair(path, path == "/s/slurm.conf" ? plugin : text)};
  };
  const auto paths = read_private_directories("/s/slurm.conf", node, read).paths();
  return join(std::vector(paths.begin(), paths.end()), " ");
}

TEST(PrivateDirectories, FollowJobContainerConf) {
  const auto* text =
      "AutoBasePath=true\nDirs=/g # all nodes\nBasePath=/b\n"
      "NodeName=n[1-2] BasePath=/b Dirs=/x,/y\nNodeName=n3 BasePath=none\n";
  for (const char* plugin :
       {"JobContainerType=job_container/tmpfs", "NamespaceType=namespace/tmpfs"}) {
    EXPECT_EQ(hidden_on("n2", plugin, text), "/x /y");
    EXPECT_EQ(hidden_on("n3", plugin, text), "");
    EXPECT_EQ(hidden_on("n4", plugin, text), "/g");
    EXPECT_EQ(hidden_on("n4", plugin, "BasePath=/b Dirs=/x"), "/x");
    EXPECT_EQ(hidden_on("n4", plugin, "NodeName=n1 BasePath=/b"), "");
    EXPECT_THAT(hidden_on("n4", plugin, "BasePath=/b"), testing::StartsWith("/tmp /dev/shm"));
  }
  EXPECT_EQ(hidden_on("n4", "JobContainerType=job_container/none", text), "");
}

TEST(PrivateDirectories, FollowNamespaceYamlInBlockAndFlowStyle) {
  const auto* block = R"(---
node_confs:
  - options:  # before its nodes
      dir_confs:
        - path: "/x"
          options: "noexec,size=8g"
        - base_path: /fast
          path: /y-z
    nodes:
      - "n1"
      - n[4-5,7]
  # - nodes: [n3]
  - nodes: [n2, "m[1-2]"]
    options:
      base_path: none
  - nodes: n6
    options:
      dirs: /v,/w
defaults:
  base_path: "/b"
  dirs: '/g'
)";
  const auto* flow = R"({"defaults":{"base_path":"/b","dirs":"/g"},"node_confs":[
    {"nodes":["n1","n[4-5,7]"],"options":{"dir_confs":[{"path":"/x"},{path: /y-z}]}},
    {nodes: [n2, m1], options: {base_path: none}}, {nodes: [n6], options: {dirs: "/v,/w"}}]})";
  for (const char* text : {block, flow}) {
    const auto hidden = [&](const char* node) {
      return hidden_on(node, "NamespaceType=namespace/linux", text);
    };
    EXPECT_EQ(hidden("n1") + "|" + hidden("n7"), "/x /y-z|/x /y-z");
    EXPECT_EQ(hidden("n2") + hidden("m1"), "");
    EXPECT_EQ(hidden("n3"), "/g");
    EXPECT_EQ(hidden("n6"), "/v /w");
  }
}

TEST(PrivateDirectories, HideWholeNamesOnly) {
  internal::PrivateDirectories directories;
  directories.set_plugin("namespace/tmpfs");
  directories.add_paths("/tmp/");
  EXPECT_EQ(why_hidden_from_jobs(directories, "/tmp"),
            "namespace/tmpfs gives each job its own /tmp/");
  EXPECT_NE(why_hidden_from_jobs(directories, "/tmp/a/b"), "");
  for (const char* path : {"/tmp2", "/var/tmp", ""}) {
    EXPECT_EQ(why_hidden_from_jobs(directories, path), "") << path;
  }
}

TEST(SlurmdCommand, NamesItsConfiguration) {
  const auto conf_of = [](std::vector<std::string> arguments) {
    return SlurmdCommand{.arguments = std::move(arguments), .environment = {{"SLURM_CONF", "/e"}}}
        .conf_file();
  };
  EXPECT_EQ(conf_of({"-D", "-f", "/a"}), "/a");
  EXPECT_EQ(conf_of({"-Dvf/a"}), "/a");
  EXPECT_EQ(conf_of({"-L/var/log/file", "-Nfat1", "--conf", "Feature=f"}), "/e");
  EXPECT_EQ(conf_of({"--conf-server=ctl:6817"}), "/run/slurm/conf/slurm.conf");
  EXPECT_EQ(conf_of({"-f", "relative.conf"}), "");
}

TEST(SlurmdCommand, QueryKeepsADynamicNodesGresAndNothingOfTheService) {
  const SlurmdCommand command{
      .program = "/s/sbin/slurmd",
      .arguments = {"--systemd", "-bZ", "--conf", "Gres=gpu:2", "--conf-server", "ctl"},
      .environment = {{"INVOCATION_ID", "1"}, {"LD_LIBRARY_PATH", "/l"}}};
  const auto query = command.gres_query("/c", "n1");
  EXPECT_EQ(join(query.arguments, " "), "/s/sbin/slurmd -G -v -f /c -N n1 -Z --conf Gres=gpu:2");
  EXPECT_EQ(query.environment, (Environment{{"LD_LIBRARY_PATH", "/l"}, {"SLURM_CONF", "/c"}}));
}

}  // namespace
}  // namespace preheat
