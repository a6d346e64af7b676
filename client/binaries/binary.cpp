#include "client/binaries/binary.h"

#include <ar.h>
#include <gelf.h>

#include <algorithm>
#include <memory>
#include <span>

#include "client/binaries/fat_binary.h"
#include "client/binaries/hip_bundle.h"
#include "common/bytes.h"
#include "common/error.h"
#include "common/text.h"
#include "common/units.h"

namespace preheat::client {
namespace {

using ElfHandle = std::unique_ptr<Elf, decltype(&elf_end)>;

void require(bool worked, std::string_view what) {
  if (!worked) fail(Fault::bad_input, "truncated or corrupt: cannot read its {}", what);
}

/// libelf reads each table whole, and a sparse file has room for one of any size.
void require_small_table(std::uint64_t bytes, std::string_view what) {
  constexpr std::uint64_t largest = 256 * mebibyte;
  if (bytes <= largest) return;
  fail(Fault::bad_input, "corrupt: {} for its {}; the maximum is {}", format_bytes(bytes), what,
       format_bytes(largest));
}

void require_small_section(Elf* elf, std::size_t index, std::string_view what) {
  GElf_Shdr header{};
  require(gelf_getshdr(elf_getscn(elf, index), &header) != nullptr, what);
  require_small_table(header.sh_size, what);
}

/// A count of 65,280 or more is kept in the first section's size. libelf makes a record for each
/// section as it opens the file, so this comes first.
template <typename FileHeader, typename SectionHeader>
void require_few_sections(const Extent& file, bool is_swapped) {
  constexpr std::uint64_t most = 1 << 21;
  const auto native = [&](auto value) {
    if (is_swapped) std::ranges::reverse(std::as_writable_bytes(std::span(&value, 1)));
    return value;
  };
  const auto header = read_at<FileHeader>(file.head(sizeof(FileHeader)), 0);
  if (!header || header->e_shnum != 0 || header->e_shoff == 0) return;
  const auto first =
      read_at<SectionHeader>(file.from(native(header->e_shoff)).head(sizeof(SectionHeader)), 0);
  if (!first || native(first->sh_size) <= most) return;
  fail(Fault::bad_input, "corrupt: it claims {} sections; the maximum is {}",
       native(first->sh_size), most);
}

/// `content` is what libelf will find next: the file, or the archive's member.
ElfHandle begin_elf(int descriptor, Elf* archive, const Extent& content) {
  if (const auto start = content.head(EI_NIDENT);
      start.size() == EI_NIDENT && start.starts_with(ELFMAG)) {
    const bool is_swapped = start[EI_DATA] == ELFDATA2MSB;
    start[EI_CLASS] == ELFCLASS32
        ? require_few_sections<Elf32_Ehdr, Elf32_Shdr>(content, is_swapped)
        : require_few_sections<Elf64_Ehdr, Elf64_Shdr>(content, is_swapped);
  }
  return {elf_begin(descriptor, ELF_C_READ, archive), elf_end};
}

Linkage read_linkage(Elf* elf, Elf_Scn* section, const GElf_Shdr& header, Linkage linkage) {
  require_small_table(header.sh_size, "dynamic section");
  require_small_section(elf, header.sh_link, "dynamic strings");
  Elf_Data* data = elf_getdata(section, nullptr);
  require(data != nullptr, "dynamic section");
  GElf_Dyn entry{};
  for (int index = 0; gelf_getdyn(data, index, &entry) != nullptr && entry.d_tag != DT_NULL;
       ++index) {
    const auto text = [&] {
      const char* found = elf_strptr(elf, header.sh_link, entry.d_un.d_val);
      require(found != nullptr && index < 4096, "dynamic section");
      return std::string(found, strnlen(found, 64 * kibibyte));
    };
    if (entry.d_tag == DT_NEEDED) linkage.needed.push_back(text());
    if (entry.d_tag == DT_SONAME) linkage.soname = text();
    if (entry.d_tag == DT_RPATH) linkage.rpath = text();
    if (entry.d_tag == DT_RUNPATH) linkage.runpath = text();
  }
  return linkage;
}

std::vector<Module> read_section(std::string_view name, const Extent& section) {
  if (name == ".nv_fatbin") return read_fat_binaries(section);
  if (name == ".hip_fatbin") return read_bundles(section);
  std::vector<Module> modules;
  if (name == "__nv_relfatbin") {
    modules = read_fat_binaries(section);
  } else if (auto image = image_named(name, section.size())) {
    image->kind = ImageKind::lto;
    modules.push_back({.platform = Module::Platform::hip, .images = {*image}});
  }
  for (auto& module : modules) module.relocatable = true;
  return modules;
}

void read_elf(Elf* elf, const Extent& file, Binary& binary) {
  GElf_Ehdr header{};
  require(gelf_getehdr(elf, &header) != nullptr, "ELF header");
  if (header.e_machine == EM_CUDA || header.e_machine == EM_AMDGPU) {
    binary.blind_spot = "a bare code object: the program that loads it chooses it for a GPU";
    return;
  }
  if (header.e_type == ET_EXEC || header.e_type == ET_DYN) {
    binary.linkage = Linkage{.machine = machine_of(file.head(20)).value_or(0)};
  }
  if (header.e_shoff == 0) {
    binary.blind_spot = "its section headers were stripped, so GPU code cannot be found";
    return;
  }
  // For a table that is cut off, libelf reports no sections and no error.
  std::size_t count = 0;
  std::size_t names = 0;
  require(elf_getshdrnum(elf, &count) == 0 && count > 0 && elf_getshdrstrndx(elf, &names) == 0,
          "section headers");
  require_small_section(elf, names, "section names");
  std::uint64_t scanned_bytes = 0;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf, section)) != nullptr;) {
    GElf_Shdr facts{};
    require(gelf_getshdr(section, &facts) != nullptr, "section headers");
    if (facts.sh_type == SHT_NOBITS) continue;
    if (facts.sh_type == SHT_DYNAMIC && binary.linkage && binary.linkage->needed.empty()) {
      binary.linkage = read_linkage(elf, section, facts, *binary.linkage);
    }
    const char* found = elf_strptr(elf, names, facts.sh_name);
    require(found != nullptr, "section names");
    const std::string_view name(found, strnlen(found, 200));
    if (name != ".nv_fatbin" && name != "__nv_relfatbin" && name != ".hip_fatbin" &&
        !name.starts_with(bundle_magic)) {
      continue;
    }
    const auto content = file.part(facts.sh_offset, facts.sh_size, "section " + printable(name));
    scanned_bytes += content.size();  // Sections that overlap could multiply the work.
    require(scanned_bytes <= file.size(), "section headers");
    for (auto& module : read_section(name, content)) binary.modules.push_back(std::move(module));
  }
}

/// libelf stops at a damaged member as it does at the end, so the last one must end the file.
void read_archive(int descriptor, Elf* archive, const Extent& file, Binary& binary) {
  std::uint64_t end = SARMAG;
  for (Elf_Cmd command = ELF_C_READ; command != ELF_C_NULL && end < file.size();) {
    const auto member = begin_elf(descriptor, archive, file.from(end + sizeof(ar_hdr)));
    const Elf_Arhdr* header = member ? elf_getarhdr(member.get()) : nullptr;
    require(header != nullptr, "members");
    const auto start = static_cast<std::uint64_t>(elf_getbase(member.get()));
    require(start > end, "members");
    // The size that libelf gives is cut down to what the file holds.
    const auto stated = file.value_at<ar_hdr>(start - sizeof(ar_hdr), "a member's header");
    const auto size = parse_number<std::uint64_t>(trim({stated.ar_size, sizeof stated.ar_size}));
    require(size.has_value(), "members");
    if (std::string_view(stated.ar_name, 2) == "//") require_small_table(*size, "members' names");
    const auto content = file.part(start, *size, "a member");
    try {
      if (elf_kind(member.get()) == ELF_K_ELF) read_elf(member.get(), content, binary);
    } catch (const Error& error) {
      fail(error.fault(), "member {}: {}", printable(header->ar_name), error.what());
    }
    end = start + *size + *size % 2;
    command = elf_next(member.get());
  }
  require(end >= file.size(), "members");
  binary.linkage.reset();
}

}  // namespace

std::optional<unsigned> machine_of(std::string_view start) {
  const auto machine = read_at<std::uint16_t>(start, offsetof(Elf64_Ehdr, e_machine));
  if (!start.starts_with(ELFMAG) || !machine) return std::nullopt;
  return static_cast<unsigned>(static_cast<unsigned char>(start[EI_CLASS])) << 16 | *machine;
}

std::optional<Binary> read_binary(int descriptor) {
  const auto file = Extent::whole_file(descriptor);
  const auto start = file.head(32);
  if (starts_fat_binary(start)) return Binary{.modules = read_fat_binaries(file)};
  if (starts_bundle(start)) return Binary{.modules = read_bundles(file)};
  if (start.starts_with("!<thin>\n")) {
    return Binary{.blind_spot = "a thin archive; inspect the object files that it names"};
  }
  const bool is_archive = start.starts_with(ARMAG);
  if (!is_archive && !start.starts_with(ELFMAG)) return std::nullopt;

  elf_version(EV_CURRENT);
  const auto elf = begin_elf(descriptor, nullptr, file);
  require(elf != nullptr, "header");
  Binary binary;
  if (is_archive) {
    read_archive(descriptor, elf.get(), file, binary);
  } else {
    read_elf(elf.get(), file, binary);
  }
  return binary;
}

}  // namespace preheat::client
