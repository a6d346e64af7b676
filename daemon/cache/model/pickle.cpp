#include "daemon/cache/model/pickle.h"

#include <optional>

namespace preheat::daemon::cache {
namespace {

/// The length of the argument that follows an opcode, at `offset`.
std::optional<std::uint64_t> pickle_argument(char opcode, const FileContent& content,
                                             std::uint64_t offset) {
  constexpr auto npos = std::string_view::npos;
  const auto among = [&](std::string_view opcodes) { return opcodes.find(opcode) != npos; };
  const auto counted = [&](auto length) -> std::optional<std::uint64_t> {
    if (!length || *length > content.size()) return std::nullopt;
    return sizeof *length + *length;
  };
  if (among("Khq\x80\x82")) return 1;
  if (among("M\x83")) return 2;
  if (among("Jjr\x84")) return 4;
  if (among("G\x95")) return 8;
  if (among("UC\x8a\x8c")) return counted(content.value_at<std::uint8_t>(offset));
  if (among("TBX\x8b")) return counted(content.value_at<std::uint32_t>(offset));
  if (among("\x8d\x8e\x96")) return counted(content.value_at<std::uint64_t>(offset));
  if (opcode == 'c') {
    const auto lines = content.read(offset, 4096);  // A module and a name.
    const auto end = lines.find('\n', lines.find('\n') + 1);
    return end == npos ? std::nullopt : std::optional(end + 1);
  }
  if (among("(.012NQRabd}el]ost)u\x81\x85\x86\x87\x88\x89\x8f\x90\x91\x92\x93\x94\x97\x98")) {
    return 0;
  }
  return std::nullopt;
}

}  // namespace

bool walk_pickles(const FileContent& content, const std::function<void(const PickleStep&)>& visit) {
  if (content.value_at<char>(0) != '\x80') return false;
  PickleStep step;
  for (; step.offset < content.size(); step.offset += step.length) {
    step.opcode = content.value_at<char>(step.offset).value_or('\0');
    const auto argument = pickle_argument(step.opcode, content, step.offset + 1);
    if (!argument || !content.holds(step.offset + 1, *argument)) return false;
    step.length = 1 + *argument;
    visit(step);
  }
  return step.opcode == '.';
}

}  // namespace preheat::daemon::cache
