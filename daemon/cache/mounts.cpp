#include "daemon/cache/mounts.h"

#include <algorithm>
#include <map>

#include "common/text.h"

namespace preheat::daemon {
namespace {

using Kinds = v1::StorageCandidate;

bool is_one_of(std::string_view word, std::string_view list, std::string_view separator = " ") {
  return std::ranges::count(split(list, separator), word) > 0;
}

/// The kernel writes a blank in a path as \040.
std::string unescape(std::string_view text) {
  std::string plain;
  for (std::size_t position = 0; position < text.size(); ++position) {
    if (text[position] == '\\' && position + 3 < text.size()) {
      const auto digit = [&](std::size_t offset) { return text[position + offset] - '0'; };
      plain += static_cast<char>(digit(1) * 64 + digit(2) * 8 + digit(3));
      position += 3;
    } else {
      plain += text[position];
    }
  }
  return plain;
}

std::string attribute(const fs::path& file) {
  return std::string(trim(try_read_file(file).value_or("")));
}

StorageKind classify_device(const fs::path& link, int depth_left) {
  std::error_code error;
  auto device = fs::canonical(link, error);
  if (error || depth_left == 0) return Kinds::OTHER_LOCAL;
  if (fs::exists(device / "partition", error)) device = device.parent_path();

  StorageKind worst = Kinds::KIND_UNSPECIFIED;
  for (const char* parts : {"slaves", "multipath"}) {
    for (const auto& name : names_in(device / parts)) {
      worst = std::max(worst, classify_device(device / parts / name, depth_left - 1));
    }
  }
  if (worst != Kinds::KIND_UNSPECIFIED) return worst;

  const std::string name = device.filename();
  const auto path_has = [&](const char* part) { return device.string().find(part) != name.npos; };
  // Block devices that are reached over Ceph, NBD, iSCSI, Fibre Channel or an NVMe fabric.
  if (name.starts_with("rbd") || name.starts_with("nbd") || name.starts_with("drbd") ||
      path_has("/session") || path_has("/rport-") ||
      is_one_of(attribute(device / "device/transport"), "tcp rdma fc")) {
    return Kinds::NETWORK;
  }
  if (name.starts_with("zram") || name.starts_with("ram")) return Kinds::MEMORY;
  if (name.starts_with("loop")) return Kinds::OTHER_LOCAL;
  if (name.starts_with("nvme")) return Kinds::NVME;
  return attribute(device / "queue/rotational") == "0" ? Kinds::SSD : Kinds::DISK;
}

}  // namespace

bool is_within(const fs::path& path, const fs::path& directory) {
  return std::mismatch(directory.begin(), directory.end(), path.begin(), path.end()).first ==
         directory.end();
}

std::vector<Mount> parse_mount_table(std::string_view mountinfo) {
  std::vector<Mount> mounts;
  std::map<fs::path, fs::path> upper_layers;
  for (const auto line : split(mountinfo, "\n")) {
    const auto fields = split(line, " ");
    const auto dash = std::ranges::find(fields, "-");
    if (dash - fields.begin() < 6 || fields.end() - dash < 3) continue;
    Mount mount{.point = unescape(fields[4]),
                .file_system = std::string(dash[1]),
                .source = unescape(dash[2]),
                .device = std::string(fields[2]),
                .read_only = is_one_of("ro", fields[5], ",") || is_one_of("ro", fields.back(), ","),
                .no_exec = is_one_of("noexec", fields[5], ",")};
    mount.in_memory = is_one_of(mount.file_system, "tmpfs ramfs rootfs");
    for (const auto option : split(fields.back(), ",")) {
      if (option.starts_with("upperdir=")) upper_layers[mount.point] = unescape(option.substr(9));
    }
    // The root may be listed after the mounts that were moved into it, and hides none of them.
    std::erase_if(mounts, [&](const Mount& earlier) {
      return mount.point == "/" ? earlier.point == "/" : is_within(earlier.point, mount.point);
    });
    mounts.push_back(std::move(mount));
  }
  for (auto& mount : mounts) {
    if (mount.file_system != "overlay" || !upper_layers.contains(mount.point)) continue;
    const auto* upper = mount_of(mounts, upper_layers.at(mount.point));
    mount.in_memory = upper != nullptr && upper->in_memory;
  }
  return mounts;
}

const Mount* mount_of(std::span<const Mount> mounts, const fs::path& path) {
  const Mount* deepest = nullptr;
  for (const auto& mount : mounts) {
    if (is_within(path, mount.point) &&
        (deepest == nullptr || is_within(mount.point, deepest->point))) {
      deepest = &mount;
    }
  }
  return deepest;
}

StorageKind classify(const Mount& mount, const fs::path& sysfs) {
  const auto& type = mount.file_system;
  if (mount.in_memory) return Kinds::MEMORY;
  if (is_one_of(type, "overlay zfs")) return Kinds::OTHER_LOCAL;
  if (is_one_of(type, "ext2 ext3 ext4 xfs btrfs f2fs bcachefs jfs")) {
    // btrfs has device numbers of its own, so its source has to tell.
    const auto by_number = sysfs / "dev/block" / mount.device;
    std::error_code error;
    if (fs::exists(by_number, error)) return classify_device(by_number, 8);
    const auto source = fs::weakly_canonical(mount.source, error).filename();
    return classify_device(sysfs / "class/block" / source, 8);
  }
  if (is_one_of(type,
                "autofs binfmt_misc bpf cgroup cgroup2 configfs debugfs devpts devtmpfs efivarfs "
                "erofs fusectl hugetlbfs iso9660 mqueue nfsd nsfs proc pstore rpc_pipefs "
                "securityfs selinuxfs squashfs sysfs tracefs vfat")) {
    return Kinds::KIND_UNSPECIFIED;
  }
  // NFS, Lustre, GPFS, FUSE and whatever else we do not know to be local.
  return Kinds::NETWORK;
}

}  // namespace preheat::daemon
