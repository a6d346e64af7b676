#include "daemon/rpc/tls_files.h"

#include <openssl/pem.h>

#include <memory>

#include "common/error.h"

namespace preheat::daemon::rpc {
namespace {

template <typename Object>
auto parse_pem(const std::string& text, Object* (*read)(BIO*, Object**, pem_password_cb*, void*),
               void (*release)(Object*)) {
  const std::unique_ptr<BIO, decltype(&BIO_free)> input(
      BIO_new_mem_buf(text.data(), static_cast<int>(text.size())), BIO_free);
  const auto no_password = [](char*, int, int, void*) { return -1; };
  return std::unique_ptr<Object, decltype(release)>(
      read(input.get(), nullptr, no_password, nullptr), release);
}

}  // namespace

TlsFiles read_tls_files(const fs::path& certificate_file, const fs::path& key_file) {
  TlsFiles files{read_file(certificate_file), read_file(key_file)};
  const auto certificate = parse_pem(files.certificate, PEM_read_bio_X509, X509_free);
  const auto key = parse_pem(files.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!certificate) {
    fail(Fault::bad_input, "{} holds no certificate in PEM form", certificate_file.string());
  }
  if (!key) fail(Fault::bad_input, "{} holds no unencrypted key in PEM form", key_file.string());
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    fail(Fault::bad_input, "{} is not the key of {}", key_file.string(), certificate_file.string());
  }
  return files;
}

}  // namespace preheat::daemon::rpc
