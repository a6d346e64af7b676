#include "common/fleet/munge_credential.h"

#include <munge.h>

#include <cstdlib>
#include <memory>

#include <google/protobuf/util/message_differencer.h>

#include "common/error.h"
#include "preheat/v1/fleet.pb.h"

namespace preheat {
namespace {

using Context = std::unique_ptr<munge_ctx, decltype(&munge_ctx_destroy)>;
using Allocation = std::unique_ptr<void, decltype(&std::free)>;

Context make_context(const std::string& socket) {
  Context context(munge_ctx_create(), munge_ctx_destroy);
  if (!context) throw std::bad_alloc();
  if (!socket.empty()) munge_ctx_set(context.get(), MUNGE_OPT_SOCKET, socket.c_str());
  return context;
}

const char* describe(const Context& context, munge_err_t error) {
  const char* detail = munge_ctx_strerror(context.get());
  return detail != nullptr ? detail : munge_strerror(error);
}

[[noreturn]] void refuse(const Context& context, munge_err_t error) {
  switch (error) {
    case EMUNGE_CRED_REPLAYED: fail(Fault::denied, "the MUNGE credential has been used before");
    case EMUNGE_CRED_EXPIRED:
    case EMUNGE_CRED_REWOUND:
      fail(Fault::denied, "the MUNGE credential is out of date; do the clocks agree?");
    case EMUNGE_CRED_INVALID:
      fail(Fault::denied, "the MUNGE credential is not valid; is the key the same on both sides?");
    case EMUNGE_SOCKET:
    case EMUNGE_TIMEOUT:
      fail(Fault::unavailable, "preheatd cannot reach its munged: {}", describe(context, error));
    default: fail(Fault::denied, "the MUNGE credential is malformed: {}", munge_strerror(error));
  }
}

}  // namespace

std::string encode_credential(const google::protobuf::Message& request, const std::string& target,
                              const std::string& munge_socket) {
  v1::Warrant content;
  content.set_target(target);
  content.set_request_type(request.GetTypeName());
  content.set_request(request.SerializeAsString());
  const auto payload = content.SerializeAsString();
  const auto context = make_context(munge_socket);
  char* credential = nullptr;
  const auto error =
      munge_encode(&credential, context.get(), payload.data(), static_cast<int>(payload.size()));
  const Allocation owner(credential, std::free);
  if (error != EMUNGE_SUCCESS) {
    fail(Fault::unavailable,
         "other nodes are reached with MUNGE, which failed here: {}; without MUNGE, give "
         "--tls-client-certificate",
         describe(context, error));
  }
  return credential;
}

DecodedCredential decode_credential(const std::string& credential,
                                    const google::protobuf::Message& request,
                                    const std::string& munge_socket) {
  const auto context = make_context(munge_socket);
  DecodedCredential decoded;
  void* payload = nullptr;
  int size = 0;
  const auto error =
      munge_decode(credential.c_str(), context.get(), &payload, &size, &decoded.uid, &decoded.gid);
  const Allocation owner(payload, std::free);
  if (error != EMUNGE_SUCCESS) refuse(context, error);

  v1::Warrant content;
  if (!content.ParseFromArray(payload, size) || content.request_type() != request.GetTypeName()) {
    fail(Fault::denied, "the MUNGE credential was made for another method");
  }
  // Compared as values, since two releases of protobuf may order the bytes differently.
  const std::unique_ptr<google::protobuf::Message> allowed(request.New());
  if (!allowed->ParseFromString(content.request()) ||
      !google::protobuf::util::MessageDifferencer::Equals(*allowed, request)) {
    fail(Fault::denied, "the MUNGE credential was made for another request");
  }
  decoded.target = content.target();
  return decoded;
}

}  // namespace preheat
