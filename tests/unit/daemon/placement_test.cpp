#include "daemon/cache/placement.h"

#include <gmock/gmock.h>

#include "common/digest.h"
#include "common/scratch_directory.h"
#include "daemon/cache/model/footprint.h"

namespace preheat::daemon::cache {
namespace {

using Kinds = v1::StorageCandidate;
using testing::HasSubstr;

TEST(MountTable, KeepsWhatIsVisible) {
  const auto mounts = parse_mount_table(
      "2 1 0:2 / /a/b rw - ext4 /dev/hidden rw\n"
      "3 1 0:3 / /a rw,noexec shared:1 - xfs /dev/sda1 ro,attr2\n"
      "4 1 0:4 / /my\\040disk rw - ext4 /dev/sdb rw\n"
      "1 0 0:1 / / rw - ext4 /dev/sdc2 rw\n");
  ASSERT_EQ(mounts.size(), 3U);
  EXPECT_TRUE(mount_of(mounts, "/a/b/c")->no_exec && mount_of(mounts, "/a/b/c")->read_only);
  EXPECT_EQ(mount_of(mounts, "/my disk/x")->source, "/dev/sdb");
  EXPECT_EQ(mount_of(mounts, "/ab")->source, "/dev/sdc2");
}

TEST(MountTable, ReadsEmptySourcesAndSkipsDamagedLines) {
  const auto mounts = parse_mount_table(
      "1 0 259:300 / / rw - ext4 /dev/sda rw,errors=remount-ro\n"
      "2 1 damaged\n"
      "3 1 0:3 / /no\\134source ro - tmpfs  rw\n");
  ASSERT_EQ(mounts.size(), 2U);
  EXPECT_EQ(mounts[0].device, "259:300");
  EXPECT_FALSE(mounts[0].read_only);
  EXPECT_EQ(mounts[1].point, "/no\\source");
  EXPECT_TRUE(mounts[1].read_only && mounts[1].in_memory);
  EXPECT_TRUE(parse_mount_table("").empty());
}

TEST(Classify, AnOverlayIsMemoryWhenItsUpperLayerIs) {
  const auto mounts = parse_mount_table(
      "1 0 0:1 / / rw - overlay image rw,lowerdir=/run/image,upperdir=/run/upper,workdir=/run/w\n"
      "2 1 0:2 / /run rw - tmpfs tmpfs rw\n"
      "3 1 0:3 / /tree rw - overlay image rw,lowerdir=/run/image,upperdir=/disk/upper\n"
      "4 1 0:4 / /disk rw - ext4 /dev/sdb rw\n");
  EXPECT_EQ(classify(*mount_of(mounts, "/var/cache"), "/none"), Kinds::MEMORY);
  EXPECT_EQ(classify(*mount_of(mounts, "/tree"), "/none"), Kinds::OTHER_LOCAL);
}

TEST(Classify, LooksThroughPartitionsAndVolumes) {
  const ScratchDirectory sysfs("/tmp/preheat-test-" + random_name());
  const auto write = [&](const std::string& path, const char* text) {
    fs::create_directories((sysfs.path() / path).parent_path());
    replace_file(sysfs.path() / path, text, 0600, Durability::process_crash);
  };
  const auto link = [&](const std::string& path, const std::string& target) {
    fs::create_directories((sysfs.path() / path).parent_path());
    fs::create_symlink(sysfs.path() / target, sysfs.path() / path);
  };
  write("d/nvme0n1/nvme0n1p1/partition", "1\n");
  write("d/nvme1n1/device/transport", "rdma\n");
  write("d/sda/queue/rotational", "0\n");
  write("d/session3/sdb/queue/rotational", "0\n");
  link("d/dm-0/slaves/nvme0n1p1", "d/nvme0n1/nvme0n1p1");
  link("d/dm-0/slaves/sda", "d/sda");
  int minor = 0;
  const std::map<std::string, StorageKind> expected{{"nvme0n1/nvme0n1p1", Kinds::NVME},
                                                    {"nvme1n1", Kinds::NETWORK},
                                                    {"dm-0", Kinds::SSD},
                                                    {"session3/sdb", Kinds::NETWORK}};
  for (const auto& [device, kind] : expected) {
    const auto number = fmt::format("8:{}", ++minor);
    link("dev/block/" + number, "d/" + device);
    EXPECT_EQ(classify({.file_system = "xfs", .device = number}, sysfs.path()), kind) << device;
  }
  for (const char* type : {"nfs4", "lustre", "gpfs", "fuse.sshfs", "never-heard-of"}) {
    EXPECT_EQ(classify({.file_system = type}, sysfs.path()), Kinds::NETWORK);
  }
}

class ChooseStorage : public testing::Test {
 protected:
  struct Disk {
    StorageKind kind;
    double speed = 1e8;
    std::uint64_t free = 500 * gibibyte;
  };

  std::vector<v1::StorageCandidate> candidates(const fs::path& previous = "", bool in_use = false) {
    PlacementInputs inputs{.as_root = true, .previous = previous, .previous_in_use = in_use};
    for (const auto& [point, disk] : disks) inputs.mounts.push_back({.point = point});
    inputs.kind_of = [&](const Mount& mount) { return disks.at(mount.point).kind; };
    inputs.probe = [&](const fs::path& directory) {
      const auto& disk = disks.at(mount_of(inputs.mounts, directory)->point);
      EXPECT_NE(disk.kind, Kinds::NETWORK) << "a dead one would hang";
      internal::StorageProbe probe;
      probe.set_real_directory(directory);
      probe.set_capacity_bytes(1000 * gibibyte);
      *probe.mutable_free() = footprint(disk.free, 1'000'000);
      probe.set_write_bytes_per_second(disk.speed);
      return probe;
    };
    inputs.hidden = hidden;
    return choose_storage(inputs, {});
  }

  internal::PrivateDirectories hidden;
  std::map<fs::path, Disk> disks{{"/", {Kinds::SSD, 9e9}},    {"/a", {Kinds::NVME, 1e9}},
                                 {"/b", {Kinds::NVME, 2e9}},  {"/boot", {Kinds::NVME, 5e9}},
                                 {"/home", {Kinds::NETWORK}}, {"/dev/shm", {Kinds::MEMORY, 1e10}}};
};

TEST_F(ChooseStorage, RanksByKindAndThenBySpeed) {
  std::vector<std::string> order;
  for (const auto& candidate : candidates()) order.push_back(candidate.directory());
  EXPECT_THAT(order, testing::ElementsAre("/b", "/a", "/var/cache", "/dev/shm", "/home"));
  EXPECT_EQ(candidates()[1].reason(), "slower than /b");
}

TEST_F(ChooseStorage, KeepsAnEarlierChoiceUnlessItIsFullOrMemory) {
  EXPECT_EQ(candidates("/var/cache")[0].directory(), "/var/cache");
  EXPECT_EQ(candidates("/dev/shm")[0].directory(), "/b");
  disks["/"].free = gibibyte;
  EXPECT_EQ(candidates("/var/cache")[0].directory(), "/b");
  EXPECT_EQ(candidates("/var/cache", /*in_use=*/true)[0].directory(), "/var/cache");
}

TEST_F(ChooseStorage, AvoidsWhatSlurmHidesUnlessJobsUseIt) {
  hidden.set_plugin("namespace/linux");
  hidden.add_paths("/b");
  EXPECT_EQ(candidates("/b")[0].directory(), "/a");
  EXPECT_THAT(candidates("/b"),
              testing::Contains(testing::Property(
                  &v1::StorageCandidate::reason,
                  "hidden from jobs: namespace/linux gives each job its own /b")));
  EXPECT_EQ(candidates("/b", /*in_use=*/true)[0].directory(), "/b");
}

TEST_F(ChooseStorage, ADisklessNodeGetsMemoryUnderATightCap) {
  disks = {{"/", {Kinds::NETWORK}}, {"/dev/shm", {Kinds::MEMORY}}};
  EXPECT_THAT(candidates()[0].reason(), HasSubstr("memory is used"));
  EXPECT_EQ(limits_for(Kinds::MEMORY, 500 * gibibyte, {.max_size = 50 * gibibyte}).max_bytes,
            gibibyte);
}

}  // namespace
}  // namespace preheat::daemon::cache
