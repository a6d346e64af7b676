#include "common/fleet/tls_files.h"

#include <openssl/pem.h>

#include <memory>

#include "common/error.h"

namespace preheat {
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

std::string read_pem_file(const fs::path& file) {
  try {
    return read_file(file);
  } catch (const Error& error) {
    fail(Fault::bad_input, "{}", error.what());
  }
}

auto parse_certificate(const std::string& text, const fs::path& file) {
  auto certificate = parse_pem(text, PEM_read_bio_X509, X509_free);
  if (!certificate) fail(Fault::bad_input, "{} holds no certificate in PEM form", file.string());
  return certificate;
}

}  // namespace

TlsFiles read_tls_files(const fs::path& certificate_file, const fs::path& key_file) {
  TlsFiles files{read_pem_file(certificate_file), read_pem_file(key_file)};
  const auto certificate = parse_certificate(files.certificate, certificate_file);
  const auto key = parse_pem(files.key, PEM_read_bio_PrivateKey, EVP_PKEY_free);
  if (!key) fail(Fault::bad_input, "{} holds no unencrypted key in PEM form", key_file.string());
  if (X509_check_private_key(certificate.get(), key.get()) != 1) {
    fail(Fault::bad_input, "{} is not the key of {}", key_file.string(), certificate_file.string());
  }
  files.is_out_of_date = X509_cmp_current_time(X509_get0_notBefore(certificate.get())) > 0 ||
                         X509_cmp_current_time(X509_get0_notAfter(certificate.get())) < 0;
  return files;
}

std::string read_tls_authority(const fs::path& file) {
  auto text = read_pem_file(file);
  parse_certificate(text, file);
  return text;
}

}  // namespace preheat
