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
  // The library's buffer, in which a request's headers must fit.
  static constexpr std::size_t kBufferBytes = 16 * kKiB;
  // With the form's pending line and the records of both sides. The reply comes on top.
  static constexpr std::size_t kBytesPerConnection = kBufferBytes + 8 * kKiB;

  HttpServer(Listener listener, Service& service);
  // No worker may still hold one of its jobs.
  ~HttpServer();

  // Serves until `stop_descriptor` is readable. Then closes the queue and sends the replies that are still due.
  void run(int stop_descriptor);

 private:
  class Loop;

  std::unique_ptr<Loop> loop_;
};

}  // namespace thimble::server
