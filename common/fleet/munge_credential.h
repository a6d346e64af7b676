/// A MUNGE credential that allows one request, to one daemon, once.
#pragma once

#include <sys/types.h>

#include <string>

#include <google/protobuf/message.h>

namespace preheat {

/// The gRPC metadata that carries it.
inline const std::string credential_header = "preheat-warrant";

/// `munge_socket` is empty for MUNGE's default. Throws when munged cannot be reached.
[[nodiscard]] std::string encode_credential(const google::protobuf::Message& request,
                                            const std::string& target,
                                            const std::string& munge_socket);

struct DecodedCredential {
  uid_t uid = 0;
  gid_t gid = 0;
  /// The daemon that it was issued for. The caller must check that.
  std::string target;
};

/// Throws Fault::denied unless the credential is valid, unexpired, unused and for this request.
[[nodiscard]] DecodedCredential decode_credential(const std::string& credential,
                                                  const google::protobuf::Message& request,
                                                  const std::string& munge_socket);

}  // namespace preheat
