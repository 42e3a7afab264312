#include "server/sockets.h"

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <netdb.h>
#include <netinet/in.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <memory>
#include <utility>

#include "base/byte_size.h"

namespace thimble::server {
namespace {

constexpr std::chrono::seconds kLingerTime{5};
constexpr std::size_t kMostLingering = 128;

// Returns an invalid descriptor, with errno set, if the address cannot be had.
FileDescriptor bound_to(const addrinfo& address) {
  FileDescriptor result(socket(address.ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (result.get() < 0) return result;
  const int on = 1;
  const int off = 0;
  setsockopt(result.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
  if (address.ai_family == AF_INET6) setsockopt(result.get(), IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
  if (bind(result.get(), address.ai_addr, address.ai_addrlen) == 0 && listen(result.get(), SOMAXCONN) == 0)
    return result;
  return FileDescriptor();
}

Listener describe(FileDescriptor socket) {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  char host[NI_MAXHOST] = "";
  char port[NI_MAXSERV] = "";
  getsockname(socket.get(), address, &size);
  getnameinfo(address, size, host, sizeof host, port, sizeof port, NI_NUMERICHOST | NI_NUMERICSERV);
  const std::string_view name = host;
  return {std::move(socket),
          storage.ss_family == AF_INET6 ? format("http://[{}]:{}", name, port) : format("http://{}:{}", name, port),
          name.starts_with("127.") || name == "::1"};
}

// Returns whether the client may send more.
bool discard_input(int socket) {
  // With MSG_TRUNC, TCP copies nothing.
  const ssize_t count = recv(socket, nullptr, 4 * kMiB, MSG_TRUNC | MSG_DONTWAIT);
  return count > 0 || (count < 0 && (errno == EAGAIN || errno == EINTR));
}

}  // namespace

Listener listen_on(const std::string& host, int port) {
  const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* first = nullptr;
  const int status = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &first);
  if (status != 0) fail("cannot listen on \"{}\": {}", host, gai_strerror(status));
  const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(first, freeaddrinfo);
  for (const addrinfo* address = first; address != nullptr; address = address->ai_next) {
    if (FileDescriptor socket = bound_to(*address); socket.get() >= 0) return describe(std::move(socket));
    // Another address of the same name would leave clients with two different servers.
    if (errno == EADDRINUSE) break;
  }
  fail_with_errno("listen on", format("{} at port {}", host, port));
}

bool is_unanswered(int socket) {
  // A byte is first queued and then acknowledged, so in this order none is missed.
  int queued = 0;
  tcp_info info{};
  socklen_t size = sizeof info;
  if (ioctl(socket, SIOCOUTQ, &queued) != 0 || getsockopt(socket, IPPROTO_TCP, TCP_INFO, &info, &size) != 0)
    return false;
  // Opening and closing each count as a byte.
  return info.tcpi_bytes_received > 2 && info.tcpi_bytes_acked + static_cast<unsigned>(queued) <= 2;
}

void Lingering::add(FileDescriptor socket) {
  shutdown(socket.get(), SHUT_WR);
  if (socket.get() >= FD_SETSIZE || !discard_input(socket.get())) return;
  if (sockets_.size() == kMostLingering) sockets_.pop_front();
  sockets_.push_back({std::move(socket), Clock::now() + kLingerTime});
}

int Lingering::watch(fd_set& readable) const {
  int highest = -1;
  for (const Entry& entry : sockets_) {
    FD_SET(entry.socket.get(), &readable);
    highest = std::max(highest, entry.socket.get());
  }
  return highest;
}

void Lingering::drain(const fd_set& readable) {
  const Clock::time_point now = Clock::now();
  std::erase_if(sockets_, [&](const Entry& entry) {
    return now > entry.deadline || (FD_ISSET(entry.socket.get(), &readable) && !discard_input(entry.socket.get()));
  });
}

}  // namespace thimble::server
