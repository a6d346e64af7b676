#include "common/fleet/endpoint.h"

#include <netdb.h>

#include <array>
#include <cstring>

#include "common/abandonable.h"
#include "common/error.h"
#include "common/run_directory.h"

namespace preheat {
namespace {

std::vector<Endpoint> look_up(const std::string& host, std::uint16_t port, int flags) {
  const addrinfo hints{.ai_flags = flags | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error == EAI_NONAME || error == EAI_NODATA) return {};
  if (error != 0) fail(Fault::unavailable, "cannot resolve the name: {}", gai_strerror(error));
  std::vector<Endpoint> endpoints;
  for (const auto* entry = list; entry != nullptr; entry = entry->ai_next) {
    auto& endpoint = endpoints.emplace_back();
    endpoint.size = entry->ai_addrlen;
    std::memcpy(&endpoint.address, entry->ai_addr, entry->ai_addrlen);
  }
  freeaddrinfo(list);
  return endpoints;
}

}  // namespace

std::string Endpoint::host() const {
  std::array<char, NI_MAXHOST> buffer{};
  getnameinfo(raw(), size, buffer.data(), buffer.size(), nullptr, 0, NI_NUMERICHOST);
  std::string name = buffer.data();
  if (name.find('.') != std::string::npos) return name.substr(name.rfind(':') + 1);
  return "[" + name + "]";
}

std::string Endpoint::text() const {
  std::array<char, NI_MAXSERV> port{};
  getnameinfo(raw(), size, nullptr, 0, port.data(), port.size(), NI_NUMERICSERV);
  return host() + ":" + port.data();
}

std::string Endpoint::target() const {
  const auto name = text();
  const bool is_loopback = name.starts_with("127.") || name.starts_with("[::1]");
  return is_loopback ? name + " on " + short_host_name() : name;
}

std::vector<Endpoint> resolve(const std::string& host, std::uint16_t port, Deadline deadline) {
  if (auto numeric = look_up(host, port, AI_NUMERICHOST); !numeric.empty()) return numeric;
  auto found = call_or_abandon(deadline, [host, port] { return look_up(host, port, 0); });
  if (!found) fail(Fault::unavailable, "the name service timed out");
  return *std::move(found);
}

}  // namespace preheat
