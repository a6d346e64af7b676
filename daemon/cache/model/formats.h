/// Tells whether a file was written to its end. A killed writer closes its file too, so only the
/// content can say.
#pragma once

#include "daemon/cache/model/file_content.h"
#include "preheat/internal/tool.pb.h"

namespace preheat::daemon::cache {

using Format = internal::Tool::Format;

/// True for a file without a format.
[[nodiscard]] bool is_complete(Format format, const FileContent& content);

}  // namespace preheat::daemon::cache
