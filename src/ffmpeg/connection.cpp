#include "ffmpeg/connection.h"

#include "base/error.h"

namespace thimble::ffmpeg {
namespace {

// As measured with GnuTLS 3.7 and Debian 12's roots, with a margin.
constexpr std::size_t kTlsSessionBytes = 512 * kKiB;
constexpr std::size_t kSystemRootsBytes = 6 * kMiB;

}  // namespace

std::size_t uncounted_tls_bytes(const video::DecoderSettings& settings) {
  if (!video::uses_tls(settings.address)) return 0;
  // FFmpeg loads the roots even where it checks nothing.
  return kTlsSessionBytes + (settings.ca_file.empty() ? kSystemRootsBytes : 0);
}

int open_verified(Owned<AVIOContext>& stream, const std::string& url, int flags, const AVIOInterruptCB& interruption,
                  const std::string& ca_file, Options& options) {
  options.set("tls_verify", "1");
  if (!ca_file.empty()) options.set("ca_file", ca_file.c_str());
  const std::int64_t errors = errors_logged_by_this_thread();
  AVIOContext* opened = nullptr;
  const int code = avio_open2(&opened, url.c_str(), flags, &interruption, options.get());
  stream.reset(opened);
  // FFmpeg leaves in the list whatever no protocol has taken.
  if (code >= 0 && av_dict_get(*options.get(), "tls_verify", nullptr, 0) != nullptr)
    fail("the camera's certificate was not checked; it may have redirected to an address without TLS");
  if (code >= 0 || errors_logged_by_this_thread() == errors) return code;
  const std::string_view cause = last_error_logged_by_this_thread();
  if (cause.starts_with("The certificate's owner"))
    fail("the camera's certificate is for another host name or address than this one");
  if (cause.find("certificate") == std::string_view::npos) return code;
  fail("the camera's certificate has expired, or is not signed by {}",
       ca_file.empty() ? "an authority that the system trusts; name it as the CA file" : "any in the CA file");
}

bool is_denial(int code) { return code == AVERROR_HTTP_UNAUTHORIZED || code == AVERROR_HTTP_FORBIDDEN; }

void require_connected(int code, const video::DecoderSettings& settings, const Patience& patience) {
  if (code >= 0) return;
  if (is_denial(code)) throw video::Outcome{video::Status::denied, "the camera refused the user name or password"};
  if (code == AVERROR_HTTP_NOT_FOUND) fail("the camera has no stream at this path");
  if (patience.is_late()) fail("the camera did not answer within {} s", settings.timeout_seconds);
  check(code, "connect");
}

}  // namespace thimble::ffmpeg
