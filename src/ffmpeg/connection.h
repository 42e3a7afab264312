// What cameras on a network have in common: TLS, and the words for a connection that fails.
#pragma once

#include <cstddef>
#include <string>

#include "ffmpeg/patience.h"

namespace thimble::ffmpeg {

// What a source's TLS takes in libraries whose allocations are not counted, or 0.
std::size_t uncounted_tls_bytes(const video::DecoderSettings& settings);

// Opens `url`, whose protocol must end in TLS, and holds its certificate to `ca_file`, or else to the system's roots.
// Returns FFmpeg's code, but throws if the certificate is refused.
int open_verified(Owned<AVIOContext>& stream, const std::string& url, int flags, const AVIOInterruptCB& interruption,
                  const std::string& ca_file, Options& options);

bool is_denial(int code);

// Throws, with a cause that a user can act on, if `code` is an error.
void require_connected(int code, const video::DecoderSettings& settings, const Patience& patience);

}  // namespace thimble::ffmpeg
