#include "client/report/html.h"

#include "common/text.h"

namespace preheat::client {

std::string escape(std::string_view text) {
  std::string escaped;
  for (const char letter : printable(text, text.size())) {
    switch (letter) {
      case '&': escaped += "&amp;"; break;
      case '<': escaped += "&lt;"; break;
      case '>': escaped += "&gt;"; break;
      case '"': escaped += "&quot;"; break;
      case '\'': escaped += "&#39;"; break;
      default: escaped += letter;
    }
  }
  return escaped;
}

}  // namespace preheat::client
