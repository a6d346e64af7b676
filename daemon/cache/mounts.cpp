#include "daemon/cache/mounts.h"

#include <libmount.h>
#include <sys/sysmacros.h>

#include <algorithm>
#include <cstdio>
#include <map>
#include <memory>
#include <optional>

#include "common/error.h"
#include "common/text.h"

namespace preheat::daemon::cache {
namespace {

using Kinds = v1::StorageCandidate;

bool is_one_of(std::string_view word, std::string_view list) {
  return std::ranges::count(split(list, " "), word) > 0;
}

std::string text_or_empty(const char* text) { return text == nullptr ? "" : text; }

/// The value of a mount option, which is empty for a flag. Nothing if the option is not set.
std::optional<std::string> mount_option(const char* options, const char* name) {
  char* value = nullptr;
  std::size_t size = 0;
  if (options == nullptr || mnt_optstr_get_option(options, name, &value, &size) != 0) return {};
  return value == nullptr ? std::string() : std::string(value, size);
}

Mount to_mount(libmnt_fs* entry) {
  const char* per_mount = mnt_fs_get_vfs_options(entry);
  const auto device = mnt_fs_get_devno(entry);
  const auto type = text_or_empty(mnt_fs_get_fstype(entry));
  return {.point = text_or_empty(mnt_fs_get_target(entry)),
          .file_system = type,
          .source = text_or_empty(mnt_fs_get_source(entry)),
          .device = std::to_string(major(device)) + ":" + std::to_string(minor(device)),
          .read_only =
              mount_option(per_mount, "ro") || mount_option(mnt_fs_get_fs_options(entry), "ro"),
          .no_exec = mount_option(per_mount, "noexec").has_value(),
          .in_memory = is_one_of(type, "tmpfs ramfs rootfs")};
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
  // The table gets no libmnt_cache, so libmount resolves no mount point. A dead one would hang.
  const std::unique_ptr<libmnt_table, void (*)(libmnt_table*)> table(mnt_new_table(),
                                                                     mnt_unref_table);
  const std::unique_ptr<libmnt_iter, void (*)(libmnt_iter*)> next(mnt_new_iter(MNT_ITER_FORWARD),
                                                                  mnt_free_iter);
  std::string text(mountinfo);
  const std::unique_ptr<FILE, int (*)(FILE*)> stream(fmemopen(text.data(), text.size(), "r"),
                                                     std::fclose);
  if (!table || !next || !stream ||
      mnt_table_parse_stream(table.get(), stream.get(), "/proc/self/mountinfo") != 0) {
    fail(Fault::unavailable, "cannot parse the mount table");
  }

  std::vector<Mount> mounts;
  std::map<fs::path, fs::path> upper_layers;
  for (libmnt_fs* entry = nullptr; mnt_table_next_fs(table.get(), next.get(), &entry) == 0;) {
    auto mount = to_mount(entry);
    if (const auto upper = mount_option(mnt_fs_get_fs_options(entry), "upperdir")) {
      upper_layers[mount.point] = *upper;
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
    // btrfs has device numbers of its own, so look its device up by name.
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

}  // namespace preheat::daemon::cache
