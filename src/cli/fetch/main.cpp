// Downloads one file and keeps it only if its SHA-256 is the one expected. It is a program of its own so that
// `thimble` never loads libcurl or a TLS library.
#include <curl/curl.h>
#include <openssl/evp.h>

#include <cstdlib>
#include <exception>
#include <memory>
#include <span>
#include <string>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/args/command_line.h"

namespace thimble::cli {
namespace {

constexpr long kMaxRedirects = 10;

struct FetchOptions {
  std::string url;
  std::string sha256;
  std::string output;
  std::uint64_t max_bytes = kGiB;
  long patience_seconds = 5;
};

class Sha256 {
 public:
  Sha256() {
    if (!context_ || EVP_DigestInit_ex(context_.get(), EVP_sha256(), nullptr) != 1) fail("cannot start SHA-256");
  }

  void add(std::span<const std::byte> bytes) { EVP_DigestUpdate(context_.get(), bytes.data(), bytes.size()); }

  std::string finish() {
    unsigned char digest[32] = {};
    EVP_DigestFinal_ex(context_.get(), digest, nullptr);
    std::string hex;
    for (const unsigned byte : digest) hex += format("{:02x}", byte);
    return hex;
  }

 private:
  std::unique_ptr<EVP_MD_CTX, decltype(&EVP_MD_CTX_free)> context_{EVP_MD_CTX_new(), EVP_MD_CTX_free};
};

struct Download {
  AtomicFile file;
  std::uint64_t max_bytes;
  std::uint64_t bytes = 0;
  Sha256 checksum;
  std::exception_ptr failure;  // It cannot be thrown through libcurl.
};

std::size_t receive(char* data, std::size_t /*one*/, std::size_t count, void* context) {
  Download& download = *static_cast<Download*>(context);
  try {
    download.bytes += count;
    if (download.bytes > download.max_bytes) fail("the server sent more than {}", format_byte_size(download.max_bytes));
    download.file.write(std::string_view(data, count));
    download.checksum.add(std::as_bytes(std::span(data, count)));
    return count;
  } catch (const std::exception&) {
    download.failure = std::current_exception();
    return 0;
  }
}

// Plain HTTP is for mirrors. The checksum guards the content either way, but HTTPS never redirects to it.
void limit_protocols(CURL* curl, bool is_secure) {
#if LIBCURL_VERSION_NUM >= 0x075500
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS_STR, is_secure ? "https" : "http,https");
#else
  curl_easy_setopt(curl, CURLOPT_PROTOCOLS, static_cast<long>(CURLPROTO_HTTPS | (is_secure ? 0 : CURLPROTO_HTTP)));
#endif
}

void configure(CURL* curl, const FetchOptions& options) {
  curl_easy_setopt(curl, CURLOPT_URL, options.url.c_str());
  limit_protocols(curl, options.url.starts_with("https:"));
  curl_easy_setopt(curl, CURLOPT_USERAGENT, "thimble/" THIMBLE_VERSION);
  curl_easy_setopt(curl, CURLOPT_FOLLOWLOCATION, 1L);
  curl_easy_setopt(curl, CURLOPT_MAXREDIRS, kMaxRedirects);
  curl_easy_setopt(curl, CURLOPT_FAILONERROR, 1L);
  curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, options.patience_seconds);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_LIMIT, 100L);
  curl_easy_setopt(curl, CURLOPT_LOW_SPEED_TIME, 2 * options.patience_seconds);
#if LIBCURL_VERSION_NUM >= 0x075700
  // Otherwise a timeout still waits for the name server.
  curl_easy_setopt(curl, CURLOPT_QUICK_EXIT, 1L);
#endif
  // The curl program reads these, but its library does not.
  for (const char* variable : {"SSL_CERT_FILE", "CURL_CA_BUNDLE"}) {
    const char* certificates = std::getenv(variable);
    if (certificates != nullptr && *certificates != '\0') curl_easy_setopt(curl, CURLOPT_CAINFO, certificates);
  }
}

int fetch(const FetchOptions& options) {
  Download download{AtomicFile(options.output), options.max_bytes};
  char cause[CURL_ERROR_SIZE] = {};
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> curl(curl_easy_init(), curl_easy_cleanup);
  if (!curl) fail("cannot start libcurl");
  configure(curl.get(), options);
  curl_easy_setopt(curl.get(), CURLOPT_ERRORBUFFER, cause);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEFUNCTION, receive);
  curl_easy_setopt(curl.get(), CURLOPT_WRITEDATA, &download);

  const CURLcode result = curl_easy_perform(curl.get());
  if (download.failure) std::rethrow_exception(download.failure);
  if (result != CURLE_OK) fail("{}", cause[0] != '\0' ? cause : curl_easy_strerror(result));
  const std::string sha256 = download.checksum.finish();
  if (sha256 != options.sha256) fail("its SHA-256 is {}, not {}", sha256, options.sha256);
  download.file.commit();
  return kSuccess;
}

void define_fetch(Command& command) {
  auto& options = command.keep<FetchOptions>();
  command.positional("URL", options.url, "An HTTPS or HTTP address").required();
  command.option("--sha256", "HEX", options.sha256, "The checksum expected, in lower case").required();
  command.option("-o,--output", "FILE", options.output, "Where the file appears, whole or not at all").required();
  command.size("--max-size", options.max_bytes, "Give up on a larger file");
  command
      .option("--patience", "SECONDS", options.patience_seconds, "Time to connect; twice this for a stalled transfer")
      .range(1, 3600);
  command.action([&options] { return fetch(options); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble-fetch", "Download a file with a known checksum",
                                [](thimble::cli::Command& command) { thimble::cli::define_fetch(command); });
}
