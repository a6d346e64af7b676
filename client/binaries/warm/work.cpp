#include "client/binaries/warm/work.h"

#include <algorithm>
#include <set>

#include "client/binaries/fat_binary.h"
#include "client/binaries/fit.h"
#include "common/digest.h"
#include "common/error.h"

namespace preheat::client {
namespace {

std::string read_range(const fs::path& path, std::uint64_t offset, std::uint64_t bytes) {
  const auto descriptor = open_binary(path);
  const auto range = Extent::whole_file(descriptor.get()).part(offset, bytes, "a fat binary");
  return decompress(Compression::none, range, bytes);
}

}  // namespace

std::string WorkItem::read_fat_binary() const {
  return read_range(file->path, module->file_offset, module->stored_bytes);
}

std::string WorkItem::read_ptx() const {
  auto text = read_image(Extent::whole_file(open_binary(file->path).get()), *ptx);
  text.resize(std::min(text.find('\0'), text.size()));
  return text;
}

std::vector<WorkItem> find_work(std::span<const ScannedFile> files,
                                std::span<const unsigned> capabilities) {
  std::vector<WorkItem> items;
  std::set<std::pair<unsigned, std::uint64_t>> seen;
  const auto is_new = [&](const WorkItem& item) {
    try {
      const auto stored =
          read_range(item.file->path, item.ptx->file_offset, item.ptx->stored_bytes);
      return seen.emplace(item.capability, digest(stored)).second;
    } catch (const Error&) {
      return true;  // It fails again when its turn comes, and is reported then.
    }
  };
  for (const auto& file : files) {
    for (const auto& module : file.binary.modules) {
      for (const unsigned capability : capabilities) {
        const WorkItem item{&file, &module, ptx_to_compile(module, capability), capability};
        if (item.ptx != nullptr && !module.relocatable && is_new(item)) items.push_back(item);
      }
    }
  }
  std::ranges::stable_sort(items, std::greater(),
                           [](const WorkItem& item) { return item.ptx->plain_bytes; });
  return items;
}

}  // namespace preheat::client
