#include "server/http_server.h"

#include <fcntl.h>
#include <microhttpd.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <list>
#include <utility>

#include "base/paths.h"
#include "server/routes.h"

namespace thimble::server {
namespace {

// How often deadlines are looked at, while there are any.
constexpr unsigned long long kTickMilliseconds = 100;
// When all places are taken, a new client gets that of one which has been idle for this long.
constexpr std::chrono::seconds kLeastIdleTime{1};
constexpr std::chrono::seconds kFarewellTime{1};
// A client that only closes its sending side looks like one that has gone, so a short wait proves nothing.
constexpr std::chrono::milliseconds kLeastAbandonedTime{100};
constexpr std::size_t kMostHeaderKibibytes = 16;
constexpr char kPagePolicy[] =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src blob: data:; "
    "connect-src 'self'";

enum class Phase { idle, receiving, working, replying, closing };

struct Connection {
  void enter(Phase next) {
    phase = next;
    since = Clock::now();
  }

  MHD_Connection* handle;
  int socket;
  Phase phase = Phase::idle;
  Clock::time_point since = Clock::now();
  std::unique_ptr<Upload> upload;
  std::optional<Reply> reply;  // Known, but not yet given to the library.
  bool was_heard = false;      // A request was queued or answered, so its end is no fault to count.
};

// Its connection is suspended until it is back, and so stays open.
struct HttpJob final : Job {
  explicit HttpJob(Connection& client) : connection(client), socket(client.socket) {}

  bool is_abandoned() const override {
    pollfd state{socket, POLLRDHUP, 0};
    return Clock::now() - queued_at > kLeastAbandonedTime && poll(&state, 1, 0) > 0;
  }

  Connection& connection;
  const int socket;
};

RequestHead read_head(MHD_Connection* handle, const char* method, const char* path) {
  // The buffer may hold more, which would make the limit depend on the budget.
  if (MHD_get_connection_info(handle, MHD_CONNECTION_INFO_REQUEST_HEADER_SIZE)->header_size > kMostHeaderKibibytes
                                                                                                  << 10)
    throw Refusal(Status::headers_too_large, format("the headers take more than {} KiB", kMostHeaderKibibytes));
  const auto find = [handle](const char* name, MHD_ValueKind kind = MHD_HEADER_KIND) -> std::string_view {
    const char* value = MHD_lookup_connection_value(handle, kind, name);
    return value != nullptr ? value : "";
  };
  RequestHead head{.method = method,
                   .path = path,
                   .content_type = find("Content-Type"),
                   .api_key = trimmed(find("X-API-Key")),
                   .min_confidence = find("min_confidence", MHD_GET_ARGUMENT_KIND)};
  if (head.api_key.empty()) head.api_key = bearer_token(find("Authorization"));
  const std::string encoding = lower_case(find("Transfer-Encoding"));
  if (!encoding.empty() && encoding != "chunked") fail("the only Transfer-Encoding understood is chunked");
  if (encoding.empty()) {
    // The library has refused a length that is not a number.
    const std::string_view length = find("Content-Length");
    std::from_chars(length.data(), length.data() + length.size(), head.body_bytes.emplace(0));
  }
  return head;
}

MHD_Result queue_reply(Connection& connection) {
  Reply reply = *std::exchange(connection.reply, std::nullopt);
  connection.enter(Phase::replying);
  connection.was_heard = true;
  MHD_Response* response = MHD_create_response_from_buffer(reply.body.size(), reply.body.data(), MHD_RESPMEM_MUST_COPY);
  if (response == nullptr) return MHD_NO;
  MHD_add_response_header(response, "Content-Type", reply.content_type);
  MHD_add_response_header(response, "Cache-Control", "no-store");
  MHD_add_response_header(response, "X-Content-Type-Options", "nosniff");
  if (std::string_view(reply.content_type).starts_with("text/html"))
    MHD_add_response_header(response, "Content-Security-Policy", kPagePolicy);
  if (reply.allowed_methods != nullptr) MHD_add_response_header(response, "Allow", reply.allowed_methods);
  if (reply.status == Status::unavailable) MHD_add_response_header(response, "Retry-After", "1");
  if (reply.status == Status::unauthorised) MHD_add_response_header(response, "WWW-Authenticate", "Bearer");
  const MHD_Result result = MHD_queue_response(connection.handle, static_cast<unsigned>(reply.status), response);
  MHD_destroy_response(response);
  return result;
}

// The library sends a reply only straight after the headers or after the whole body. This is for the other times.
void interrupt(int socket, const Reply& reply) {
  const auto code = static_cast<unsigned>(reply.status);
  const std::string text =
      format("HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\n{}Connection: close\r\n\r\n{}", code,
             MHD_get_reason_phrase_for(code), reply.content_type, reply.body.size(),
             reply.status == Status::unavailable ? "Retry-After: 1\r\n" : "", reply.body);
  send(socket, text.data(), text.size(), MSG_DONTWAIT | MSG_NOSIGNAL);
}

// The library then reads the end of the stream, and lets go.
void hang_up(Connection& connection) {
  shutdown(connection.socket, SHUT_RDWR);
  connection.upload.reset();
  connection.enter(Phase::closing);
}

}  // namespace

class HttpServer::Loop {
 public:
  Loop(Listener listener, Service& service, std::size_t buffer_bytes);
  ~Loop();

  void run(int stop_descriptor);

 private:
  static void on_connection(void* loop, MHD_Connection* handle, void** context, MHD_ConnectionNotificationCode event);
  static void on_completed(void* loop, MHD_Connection* handle, void** request, MHD_RequestTerminationCode why);
  static MHD_Result on_request(void* loop, MHD_Connection* handle, const char* path, const char* method,
                               const char* version, const char* data, std::size_t* data_size, void** request);

  MHD_Result advance(Connection& connection, const char* method, const char* path, std::string_view data);
  Reply refuse(Status status, std::string_view reason);
  void turn(int stop_descriptor);
  void accept_client();
  bool make_room();
  void collect_replies();
  void enforce_deadlines();
  void begin_stopping();
  bool has_any(Phase phase) const { return std::ranges::count(connections_, phase, &Connection::phase) > 0; }

  Listener listener_;
  Service& service_;
  Mailbox mailbox_;
  Lingering lingering_;
  std::list<Connection> connections_;
  Clock::time_point accept_again_at_;
  bool is_stopping_ = false;
  MHD_Daemon* daemon_;
};

HttpServer::Loop::Loop(Listener listener, Service& service, std::size_t buffer_bytes)
    : listener_(std::move(listener)),
      service_(service),
      // "Turbo" leaves the shutting down of sockets to us. Its own limit has room for connections that are closing.
      daemon_(MHD_start_daemon(
          MHD_USE_NO_LISTEN_SOCKET | MHD_ALLOW_SUSPEND_RESUME | MHD_USE_TURBO, 0, nullptr, nullptr, on_request, this,
          MHD_OPTION_CONNECTION_MEMORY_LIMIT, buffer_bytes, MHD_OPTION_CONNECTION_LIMIT,
          static_cast<unsigned>(2 * service.options.most_connections()), MHD_OPTION_NOTIFY_CONNECTION, on_connection,
          this, MHD_OPTION_NOTIFY_COMPLETED, on_completed, this, MHD_OPTION_END)) {
  if (daemon_ == nullptr) fail("libmicrohttpd does not start");
}

HttpServer::Loop::~Loop() {
  for (const Connection& connection : connections_) {
    if (connection.phase == Phase::working) MHD_resume_connection(connection.handle);
  }
  MHD_stop_daemon(daemon_);
}

void HttpServer::Loop::on_connection(void* loop, MHD_Connection* handle, void** context,
                                     MHD_ConnectionNotificationCode event) {
  Loop& self = *static_cast<Loop*>(loop);
  const int socket = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;
  if (event == MHD_CONNECTION_NOTIFY_STARTED) {
    self.connections_.push_back({handle, socket});
    *context = &self.connections_.back();
  } else {
    const bool was_heard = static_cast<Connection*>(*context)->was_heard;
    self.connections_.remove_if([handle](const Connection& connection) { return connection.handle == handle; });
    // The library drops a first line that is not HTTP, and a request that is cut short, without a word.
    if (!was_heard && is_unanswered(socket))
      interrupt(socket, self.refuse(Status::bad_request, "this is not a whole HTTP request"));
    self.lingering_.add(FileDescriptor(fcntl(socket, F_DUPFD_CLOEXEC, 0)));
  }
}

void HttpServer::Loop::on_completed(void* /*loop*/, MHD_Connection* /*handle*/, void** request,
                                    MHD_RequestTerminationCode /*why*/) {
  if (*request == nullptr) return;
  Connection& connection = *static_cast<Connection*>(*request);
  connection.upload.reset();
  connection.reply.reset();
  if (connection.phase != Phase::closing) connection.enter(Phase::idle);
}

MHD_Result HttpServer::Loop::on_request(void* loop, MHD_Connection* handle, const char* path, const char* method,
                                        const char* /*version*/, const char* data, std::size_t* data_size,
                                        void** request) {
  Loop& self = *static_cast<Loop*>(loop);
  *request = MHD_get_connection_info(handle, MHD_CONNECTION_INFO_SOCKET_CONTEXT)->socket_context;
  Connection& connection = *static_cast<Connection*>(*request);
  const std::string_view piece(data, std::exchange(*data_size, 0));
  try {
    return self.advance(connection, method, path, piece);
  } catch (const std::exception& error) {
    connection.upload.reset();
    connection.reply = self.refuse(status_of(error), error.what());
    if (piece.empty()) return queue_reply(connection);
    interrupt(connection.socket, *connection.reply);
    return MHD_NO;
  }
}

// Called once for the head, once for each piece of the body, and then until there is a reply.
MHD_Result HttpServer::Loop::advance(Connection& connection, const char* method, const char* path,
                                     std::string_view data) {
  if (connection.phase == Phase::closing) return MHD_NO;
  if (connection.phase == Phase::idle) {
    connection.enter(Phase::receiving);
    const RequestHead head = read_head(connection.handle, method, path);
    connection.reply = reply_at_once(head, service_);
    if (!connection.reply)
      connection.upload = std::make_unique<Upload>(head, service_, std::make_unique<HttpJob>(connection));
    // A reply at this point skips the body, but also closes the connection.
    return connection.reply && head.body_bytes != 0 ? queue_reply(connection) : MHD_YES;
  }
  if (!data.empty()) {
    if (connection.upload) connection.upload->feed(data);
    return MHD_YES;
  }
  if (connection.reply) return queue_reply(connection);
  if (!connection.upload) return MHD_NO;
  JobPtr job = std::exchange(connection.upload, nullptr)->finish();
  job->reply_to = &mailbox_;
  service_.queue.push(Lane::http, std::move(job));
  connection.enter(Phase::working);
  connection.was_heard = true;
  MHD_suspend_connection(connection.handle);
  return MHD_YES;
}

Reply HttpServer::Loop::refuse(Status status, std::string_view reason) {
  service_.journal.add_refusal("an HTTP request", reason);
  return refusal_reply(status, reason);
}

void HttpServer::Loop::run(int stop_descriptor) {
  while (!is_stopping_ || has_any(Phase::working)) turn(stop_descriptor);
  for (const Clock::time_point end = Clock::now() + kFarewellTime; has_any(Phase::replying) && Clock::now() < end;)
    turn(stop_descriptor);
}

// With select(), because the library's use of epoll is edge-triggered, and misses a close that comes with data.
void HttpServer::Loop::turn(int stop_descriptor) {
  fd_set readable{};
  fd_set writable{};
  fd_set failed{};
  int highest = lingering_.watch(readable);
  MHD_get_fdset(daemon_, &readable, &writable, &failed, &highest);
  const auto watch = [&](int descriptor) {
    if (descriptor >= FD_SETSIZE) fail("the process was started with too many open files");
    FD_SET(descriptor, &readable);
    highest = std::max(highest, descriptor);
  };
  const bool accepts = !is_stopping_ && Clock::now() >= accept_again_at_;
  watch(mailbox_.descriptor());
  if (!is_stopping_) watch(stop_descriptor);
  if (accepts) watch(listener_.socket.get());

  unsigned long long milliseconds = kTickMilliseconds;
  const bool has_work = MHD_get_timeout(daemon_, &milliseconds) == MHD_YES;
  timeval wait{0, static_cast<suseconds_t>(1000 * std::min(milliseconds, kTickMilliseconds))};
  const bool may_sleep = !has_work && accepts && connections_.empty() && lingering_.empty();
  if (select(highest + 1, &readable, &writable, &failed, may_sleep ? nullptr : &wait) < 0) {
    if (errno == EINTR) return;
    fail_with_errno("wait for", "clients");
  }

  lingering_.drain(readable);
  if (FD_ISSET(mailbox_.descriptor(), &readable)) collect_replies();
  if (accepts && FD_ISSET(listener_.socket.get(), &readable)) accept_client();
  MHD_run_from_select(daemon_, &readable, &writable, &failed);
  enforce_deadlines();
  if (!is_stopping_ && FD_ISSET(stop_descriptor, &readable)) begin_stopping();
}

void HttpServer::Loop::accept_client() {
  sockaddr_storage storage{};
  auto* address = reinterpret_cast<sockaddr*>(&storage);
  socklen_t size = sizeof storage;
  FileDescriptor socket(accept4(listener_.socket.get(), address, &size, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (socket.get() < 0) {
    // Out of descriptors, the listener would stay readable and the loop would spin.
    if (errno == EMFILE || errno == ENFILE)
      accept_again_at_ = Clock::now() + std::chrono::milliseconds(kTickMilliseconds);
  } else if (socket.get() < FD_SETSIZE && make_room()) {
    MHD_add_connection(daemon_, socket.release(), address, size);
  } else {
    interrupt(socket.get(), refuse(Status::unavailable, "the server is busy: it has too many connections"));
    lingering_.add(std::move(socket));
  }
}

bool HttpServer::Loop::make_room() {
  std::size_t open = 0;
  Connection* idlest = nullptr;
  for (Connection& connection : connections_) {
    if (connection.phase != Phase::closing) ++open;
    if (connection.phase == Phase::idle && (idlest == nullptr || connection.since < idlest->since))
      idlest = &connection;
  }
  if (open < service_.options.most_connections()) return true;
  if (idlest == nullptr || Clock::now() - idlest->since < kLeastIdleTime) return false;
  interrupt(idlest->socket, refusal_reply(Status::too_slow, "no request came, and another client needs the place"));
  hang_up(*idlest);
  return true;
}

void HttpServer::Loop::collect_replies() {
  for (const JobPtr& job : mailbox_.collect()) {
    Connection& connection = static_cast<HttpJob&>(*job).connection;
    const bool is_done = job->status == Status::ok;
    if (is_done) service_.journal.add_answer();
    connection.reply = is_done ? finished_reply(*job, service_.catalogue) : refuse(job->status, job->error);
    connection.enter(Phase::replying);
    MHD_resume_connection(connection.handle);
  }
}

// The library's own timeout starts again with every byte, so a trickle would hold a place for ever.
void HttpServer::Loop::enforce_deadlines() {
  const double seconds = service_.options.timeout_seconds;
  const Clock::time_point now = Clock::now();
  for (Connection& connection : connections_) {
    const bool waits_for_client = connection.phase != Phase::working && connection.phase != Phase::closing;
    if (!waits_for_client || std::chrono::duration<double>(now - connection.since).count() < seconds) continue;
    const std::string reason = format("no whole request came within {} s", seconds);
    // Clients keep idle connections open on purpose, so those are not worth the log.
    if (connection.phase == Phase::idle) interrupt(connection.socket, refusal_reply(Status::too_slow, reason));
    if (connection.phase == Phase::receiving) interrupt(connection.socket, refuse(Status::too_slow, reason));
    hang_up(connection);
  }
}

void HttpServer::Loop::begin_stopping() {
  is_stopping_ = true;
  listener_.socket = FileDescriptor();
  service_.queue.close();
  for (Connection& connection : connections_) {
    if (connection.phase != Phase::receiving) continue;
    interrupt(connection.socket, refusal_reply(Status::unavailable, kStoppingMessage));
    hang_up(connection);
  }
}

HttpServer::HttpServer(Listener listener, Service& service, std::size_t buffer_bytes)
    : loop_(std::make_unique<Loop>(std::move(listener), service, buffer_bytes)) {}

HttpServer::~HttpServer() = default;

void HttpServer::run(int stop_descriptor) { loop_->run(stop_descriptor); }

}  // namespace thimble::server
