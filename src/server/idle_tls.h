// A distribution's libmicrohttpd brings GnuTLS and its libraries along. The server speaks no TLS, so after they are
// loaded they do not run until the process ends, and the budget need not leave room for their code.
#pragma once

#include <cstddef>

namespace thimble::server {

// Takes the code of GnuTLS, and of the libraries that it alone uses, out of the resident set. Returns its size.
std::size_t release_idle_tls();

}  // namespace thimble::server
