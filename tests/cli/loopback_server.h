// A web server on 127.0.0.1 that answers each connection with the next of its canned replies.
#pragma once

#include <netinet/in.h>
#include <sys/socket.h>
#include <unistd.h>

#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/file.h"

namespace thimble::testing {

class LoopbackServer {
 public:
  // Once the replies run out, connections are made but never answered.
  explicit LoopbackServer(std::vector<std::string> replies) : socket_(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC, 0)) {
    sockaddr_in address{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    auto* generic = reinterpret_cast<sockaddr*>(&address);
    socklen_t size = sizeof address;
    if (bind(socket_.get(), generic, size) != 0 || listen(socket_.get(), 4) != 0 ||
        getsockname(socket_.get(), generic, &size) != 0) {
      fail_with_errno("listen on", "127.0.0.1");
    }
    url_ = format("http://127.0.0.1:{}", ntohs(address.sin_port));
    thread_ = std::thread([this, all = std::move(replies)] {
      for (const std::string& reply : all) answer(reply);
    });
  }
  LoopbackServer(const LoopbackServer&) = delete;
  LoopbackServer& operator=(const LoopbackServer&) = delete;
  ~LoopbackServer() {
    shutdown(socket_.get(), SHUT_RDWR);
    thread_.join();
  }

  const std::string& url() const { return url_; }

  static std::string ok(const std::string& body) {
    return format("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {}\r\n\r\n{}", body.size(), body);
  }

 private:
  void answer(const std::string& reply) const {
    const FileDescriptor connection(accept4(socket_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    std::string request;
    for (char c = 0; !request.ends_with("\r\n\r\n") && read(connection.get(), &c, 1) == 1;) request += c;
    send(connection.get(), reply.data(), reply.size(), MSG_NOSIGNAL);
  }

  FileDescriptor socket_;
  std::string url_;
  std::thread thread_;
};

}  // namespace thimble::testing
