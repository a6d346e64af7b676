#include "client/accept/saved_result.h"

#include <fcntl.h>

#include "client/accept/floors.h"
#include "client/report/results.h"
#include "common/messages.h"
#include "common/units.h"

namespace preheat::client {
namespace {

/// The most nodes of one run, with eight GPUs each, take less.
constexpr std::size_t max_saved_bytes = 256 * mebibyte;

}  // namespace

Acceptance parse_saved_result(std::string_view json) {
  if (json.starts_with("\xEF\xBB\xBF")) json.remove_prefix(3);
  if (trim(json).empty()) fail(Fault::bad_input, "the file is empty");
  Acceptance saved;
  if (!from_json(json, saved) || !saved.has_finished_at()) {
    fail(Fault::bad_input, "the file is damaged, or not what accept's --save or --json wrote");
  }
  const auto nodes = sound_nodes(saved);
  if (nodes.empty()) fail(Fault::bad_input, "no node in the file passed its burn-in");
  for (const auto* node : nodes) {
    for (const auto& rate : node->rates()) {
      if (is_measured(rate.value())) continue;
      fail(Fault::bad_input, "the file is damaged: {} has {} as its {}", node->name(), rate.value(),
           rate.name());
    }
  }
  return saved;
}

Acceptance read_saved_result(const fs::path& file) {
  std::string json;
  try {
    // It may be a pipe or a device, so only reading tells its size.
    const auto source = open_file(file, O_RDONLY);
    std::string piece(mebibyte, '\0');
    for (std::size_t count = 1; count > 0 && json.size() <= max_saved_bytes;) {
      count = read_up_to(source.get(), piece.data(), piece.size(), file);
      json.append(piece, 0, count);
    }
  } catch (const Error& error) {
    fail(Fault::bad_input, "{}", error.what());
  }
  if (json.size() > max_saved_bytes) {
    fail(Fault::bad_input, "the file is too large; the maximum is {}",
         format_bytes(max_saved_bytes));
  }
  return parse_saved_result(json);
}

}  // namespace preheat::client
