#include "server/zmq_socket.h"

#include <dlfcn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include <cerrno>

#include "base/error.h"
#include "base/file.h"

namespace thimble::server {
namespace {

constexpr char kMonitorEndpoint[] = "inproc://monitor";
// Long enough for the last replies to leave.
constexpr int kLingerMilliseconds = 200;

void* library() {
  static void* const handle = [] {
    void* loaded = dlopen("libzmq.so.5", RTLD_NOW | RTLD_LOCAL);
    if (loaded == nullptr) fail("--zmq needs libzmq (on Debian, the package libzmq5): {}", dlerror());
    return loaded;
  }();
  return handle;
}

void* find_function(const char* name) {
  void* function = dlsym(library(), name);
  if (function == nullptr) fail("libzmq is too old: it has no {}", name);
  return function;
}

// libzmq's function of that name, looked up once.
#define ZMQ_FUNCTION(name)                                                               \
  [] {                                                                                   \
    static const auto found = reinterpret_cast<decltype(&(name))>(find_function(#name)); \
    return found;                                                                        \
  }()

[[noreturn]] void fail_to(std::string_view action) {
  const int cause = errno;
  fail("cannot {}: {}", action, ZMQ_FUNCTION(zmq_strerror)(cause));
}

// libzmq deletes whatever has the name of an ipc endpoint, be it a document or another server's socket.
void require_unused(std::string_view endpoint) {
  constexpr std::string_view kScheme = "ipc://";
  sockaddr_un address{.sun_family = AF_UNIX};
  if (!endpoint.starts_with(kScheme)) return;
  const std::string path(endpoint.substr(kScheme.size()));
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) return;
  if (!S_ISSOCK(status.st_mode)) fail("cannot listen on {}: that file exists, and is not a socket", endpoint);
  path.copy(address.sun_path, sizeof address.sun_path - 1);
  const FileDescriptor probe(socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0)
    fail("cannot listen on {}: another program does", endpoint);
}

}  // namespace

void load_zmq() { library(); }

ZmqContext::ZmqContext() : handle_(ZMQ_FUNCTION(zmq_ctx_new)()) {
  if (handle_ == nullptr) fail_to("start ZeroMQ");
}

ZmqContext::~ZmqContext() { ZMQ_FUNCTION(zmq_ctx_term)(handle_); }

ZmqFrame::ZmqFrame() { ZMQ_FUNCTION(zmq_msg_init)(&message_); }

ZmqFrame::~ZmqFrame() { ZMQ_FUNCTION(zmq_msg_close)(&message_); }

std::string_view ZmqFrame::bytes() {
  return {static_cast<const char*>(ZMQ_FUNCTION(zmq_msg_data)(&message_)), ZMQ_FUNCTION(zmq_msg_size)(&message_)};
}

bool ZmqFrame::has_more() { return ZMQ_FUNCTION(zmq_msg_more)(&message_) != 0; }

int ZmqFrame::connection() { return ZMQ_FUNCTION(zmq_msg_get)(&message_, ZMQ_SRCFD); }

ZmqSocket::ZmqSocket(const ZmqContext& context, int type) : handle_(ZMQ_FUNCTION(zmq_socket)(context.handle(), type)) {
  if (handle_ == nullptr) fail_to("make a ZeroMQ socket");
  set(ZMQ_LINGER, kLingerMilliseconds);
}

ZmqSocket::~ZmqSocket() {
  // With nobody left to read it, an event would block libzmq's thread.
  if (is_reporting_) ZMQ_FUNCTION(zmq_socket_monitor)(handle_, nullptr, 0);
  ZMQ_FUNCTION(zmq_close)(handle_);
}

void ZmqSocket::set_bytes(int option, std::string_view bytes) {
  if (ZMQ_FUNCTION(zmq_setsockopt)(handle_, option, bytes.data(), bytes.size()) != 0) fail_to("set a ZeroMQ option");
}

std::string ZmqSocket::bind(const std::string& endpoint) {
  require_unused(endpoint);
  const std::string action = "listen on " + endpoint;
  if (ZMQ_FUNCTION(zmq_bind)(handle_, endpoint.c_str()) != 0) fail_to(action);
  char bound[256] = "";
  std::size_t size = sizeof bound;
  return ZMQ_FUNCTION(zmq_getsockopt)(handle_, ZMQ_LAST_ENDPOINT, bound, &size) == 0 ? bound : endpoint;
}

void ZmqSocket::report_to(ZmqSocket& listener, int events) {
  if (ZMQ_FUNCTION(zmq_socket_monitor)(handle_, kMonitorEndpoint, events) != 0 ||
      ZMQ_FUNCTION(zmq_connect)(listener.handle_, kMonitorEndpoint) != 0) {
    fail_to("watch the ZeroMQ socket");
  }
  is_reporting_ = true;
}

bool ZmqSocket::receive(ZmqFrame& frame) {
  return ZMQ_FUNCTION(zmq_msg_recv)(&frame.message_, handle_, ZMQ_DONTWAIT) >= 0;
}

void ZmqSocket::send(std::span<const std::string_view> frames) {
  for (const std::string_view& frame : frames) {
    const int flags = ZMQ_DONTWAIT | (&frame != &frames.back() ? ZMQ_SNDMORE : 0);
    ZMQ_FUNCTION(zmq_send)(handle_, frame.data(), frame.size(), flags);
  }
}

void wait_for_input(std::span<zmq_pollitem_t> items, int most_milliseconds) {
  if (ZMQ_FUNCTION(zmq_poll)(items.data(), static_cast<int>(items.size()), most_milliseconds) < 0 && errno != EINTR)
    fail_to("wait for ZeroMQ peers");
}

}  // namespace thimble::server
