// HTTP on libmicrohttpd, in one thread that never waits for a client or for a network. A connection has a fixed
// amount of memory and a deadline for each phase, so a slow client costs one place for a bounded time.
#pragma once

#include <cstddef>
#include <memory>

#include "server/service.h"
#include "server/sockets.h"

namespace thimble::server {

class HttpServer {
 public:
  // The library's buffer, in which a request's headers must fit. So must a copy of the cookies among them, and a record
  // of 64 bytes for each header and cookie. Version 1.0 may have filled half of it with the body by then, which is why
  // 16 KiB of any headers take the larger size.
  static constexpr std::size_t kLeastBufferBytes = 16 * kKiB;
  static constexpr std::size_t kMostBufferBytes = 48 * kKiB;
  // With the form's pending line and the records of both sides. The reply comes on top.
  static constexpr std::size_t kBytesPerConnection = kLeastBufferBytes + 8 * kKiB;

  HttpServer(Listener listener, Service& service, std::size_t buffer_bytes);
  // No worker may still hold one of its jobs.
  ~HttpServer();

  // Serves until `stop_descriptor` is readable. Then closes the queue and sends the replies that are still due.
  void run(int stop_descriptor);

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
};

}  // namespace thimble::server
