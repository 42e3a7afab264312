#include "ffmpeg/tls_relay.h"

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <span>

#include "base/error.h"
#include "ffmpeg/connection.h"

namespace thimble::ffmpeg {
namespace {

constexpr int kDefaultPort = 322;
// FFmpeg does not give out the socket under its TLS, so that is asked this often while it has nothing.
constexpr int kPollMilliseconds = 10;
constexpr std::size_t kRecordBytes = 16 * kKiB;

// Returns the port.
int listen_on_loopback(FileDescriptor& listener) {
  listener = FileDescriptor(socket(AF_INET, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  sockaddr_in place{.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  socklen_t length = sizeof place;
  auto* const generic = reinterpret_cast<sockaddr*>(&place);
  if (listener.get() < 0 || bind(listener.get(), generic, length) != 0 || listen(listener.get(), 1) != 0 ||
      getsockname(listener.get(), generic, &length) != 0)
    fail_with_errno("listen on", "loopback, for TLS");
  return ntohs(place.sin_port);
}

}  // namespace

TlsRelay::TlsRelay(const video::DecoderSettings& settings, Patience& patience, Account& account)
    : patience_(&patience) {
  const std::string& address = settings.address;
  const std::size_t begin = address.find("://") + 3;
  const std::size_t end = std::min(address.find_first_of("/?#", begin), address.size());
  const std::string_view authority = std::string_view(address).substr(begin, end - begin);
  const std::size_t user_length = authority.rfind('@') + 1;
  const std::string_view host = authority.substr(user_length);
  const bool has_port = host.find(':', host.rfind(']') + 1) != std::string_view::npos;
  const std::string url = has_port ? format("tls://{}", host) : format("tls://{}:{}", host, kDefaultPort);

  const auto is_over = [](void* self) -> int {
    const Patience* const connecting = static_cast<const TlsRelay*>(self)->patience_;
    return connecting != nullptr && connecting->is_over();
  };
  Options options;
  const int flags = AVIO_FLAG_READ_WRITE | AVIO_FLAG_NONBLOCK;
  require_connected(open_verified(camera_, url, flags, {is_over, this}, settings.ca_file, options), settings, patience);
  patience_ = nullptr;

  address_ = format("rtsp://{}127.0.0.1:{}{}", authority.substr(0, user_length), listen_on_loopback(listener_),
                    address.substr(end));
  thread_ = std::thread([this, &account] {
    const Account::InUse charged(account);
    relay(accept_demuxer().get());
  });
}

TlsRelay::~TlsRelay() {
  is_closing_ = true;
  thread_.join();
}

FileDescriptor TlsRelay::accept_demuxer() {
  const FileDescriptor listener = std::move(listener_);
  pollfd wanted{listener.get(), POLLIN, 0};
  while (!is_closing_ && poll(&wanted, 1, kPollMilliseconds) <= 0) {
  }
  FileDescriptor demuxer(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  const int yes = 1;
  setsockopt(demuxer.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof yes);
  return demuxer;
}

// Until either side ends. What the demuxer has sent goes first, so that its goodbye is not lost.
void TlsRelay::relay(int demuxer) {
  std::uint8_t request[kKiB];
  std::uint8_t record[kRecordBytes];
  std::span<const std::uint8_t> unsent;
  bool is_idle = true;
  while (demuxer >= 0) {
    pollfd state{demuxer, static_cast<short>(unsent.empty() ? POLLIN : POLLIN | POLLOUT), 0};
    poll(&state, 1, is_idle || !unsent.empty() ? kPollMilliseconds : 0);
    if ((state.revents & ~POLLOUT) != 0) {
      const ssize_t bytes = recv(demuxer, request, sizeof request, 0);
      if (bytes <= 0) return;
      avio_write(camera_.get(), request, static_cast<int>(bytes));
      avio_flush(camera_.get());
      if (camera_->error < 0) return;
      continue;
    }
    if (is_closing_) return;
    if (unsent.empty()) {
      const int bytes = avio_read_partial(camera_.get(), record, sizeof record);
      is_idle = bytes == AVERROR(EAGAIN);
      if (is_idle) continue;
      if (bytes <= 0) return;
      unsent = {record, static_cast<std::size_t>(bytes)};
    }
    const ssize_t sent = send(demuxer, unsent.data(), unsent.size(), MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN) return;
    unsent = unsent.subspan(std::max<ssize_t>(sent, 0));
  }
}

}  // namespace thimble::ffmpeg
