#include "watch/page/page.h"

#include <microhttpd.h>

#include <algorithm>
#include <charconv>

#include "base/error.h"
#include "server/sockets.h"
#include "watch/page/page_html.h"
#include "watch/page/views.h"

namespace thimble::watch {
namespace {

constexpr std::size_t kConnectionBytes = std::size_t{40} * 1024;
constexpr unsigned kConnectionIdleSeconds = 5;
constexpr double kViewWantedSeconds = 3;
constexpr int kEventsOnAPage = 50;
constexpr char kPolicy[] =
    "default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src blob: data:; "
    "connect-src 'self'; frame-ancestors 'none'";
constexpr char kText[] = "text/plain; charset=utf-8";
constexpr char kJson[] = "application/json";

struct Reply {
  unsigned status = MHD_HTTP_OK;
  const char* type = kText;
  MHD_Response* response = nullptr;
};

Reply reply_with(std::string_view body, const char* type, unsigned status = MHD_HTTP_OK) {
  return {status, type,
          MHD_create_response_from_buffer(body.size(), const_cast<char*>(body.data()), MHD_RESPMEM_MUST_COPY)};
}

Reply picture_reply(std::string_view jpeg) {
  return jpeg.empty() ? reply_with("", kText, MHD_HTTP_NO_CONTENT) : reply_with(jpeg, "image/jpeg");
}

std::string_view value_of(MHD_Connection* connection, const char* name, MHD_ValueKind kind = MHD_GET_ARGUMENT_KIND) {
  const char* value = MHD_lookup_connection_value(connection, kind, name);
  return value != nullptr ? value : "";
}

std::int64_t number_of(MHD_Connection* connection, const char* name) {
  const std::string_view text = value_of(connection, name);
  std::int64_t number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (!text.empty() && (end != text.end() || error != std::errc()))
    throw Rejection(format("`{}` must be a whole number", name));
  return number;
}

Search search_of(MHD_Connection* connection) {
  return {std::string(value_of(connection, "search")),         std::string(value_of(connection, "camera")),
          std::string(value_of(connection, "event")),          static_cast<double>(number_of(connection, "from")),
          static_cast<double>(number_of(connection, "until")), number_of(connection, "before")};
}

// It takes the same time wherever they differ.
bool is_same_secret(std::string_view given, std::string_view key) {
  unsigned difference = given.size() == key.size() ? 0 : 1;
  for (std::size_t i = 0; i < key.size(); ++i)
    difference |= static_cast<unsigned char>(key[i] ^ (i < given.size() ? given[i] : 0));
  return difference == 0;
}

// A record of any size is sent a few rows at a time.
Reply csv_reply(const std::shared_ptr<Record>& record, Search search) {
  struct Export {
    std::shared_ptr<Record> record;
    Search search;
    std::string rows = Record::csv_heading();
  };
  const auto read = [](void* state, std::uint64_t, char* out, std::size_t room) -> ssize_t {
    Export& own = *static_cast<Export*>(state);
    try {
      if (own.rows.empty()) own.rows = own.record->next_csv_rows(own.search);
    } catch (const std::exception&) {
      return MHD_CONTENT_READER_END_WITH_ERROR;
    }
    const std::size_t count = own.rows.copy(out, room);
    own.rows.erase(0, count);
    return count > 0 ? static_cast<ssize_t>(count) : MHD_CONTENT_READER_END_OF_STREAM;
  };
  return {MHD_HTTP_OK, "text/csv; charset=utf-8",
          MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, kConnectionBytes / 2, read,
                                            new Export{record, std::move(search)},
                                            [](void* state) { delete static_cast<Export*>(state); })};
}

}  // namespace

class Page::Server {
 public:
  Server(const PageConfig& config, Board& board, const PostOffice& post)
      : authorization_("Bearer " + config.key), board_(board), post_(post) {
    server::Listener listener = server::listen_on(config.host, config.port);
    url = listener.url;
    const MHD_AccessHandlerCallback handle = [](void* self, MHD_Connection* connection, const char* path,
                                                const char* method, const char*, const char*, std::size_t*, void**) {
      return static_cast<Server*>(self)->answer(connection, path, method);
    };
    daemon_.reset(MHD_start_daemon(MHD_USE_AUTO_INTERNAL_THREAD | MHD_USE_ITC, 0, nullptr, nullptr, handle, this,
                                   MHD_OPTION_LISTEN_SOCKET, listener.socket.get(), MHD_OPTION_CONNECTION_LIMIT,
                                   kMostConnections, MHD_OPTION_CONNECTION_MEMORY_LIMIT, kConnectionBytes,
                                   MHD_OPTION_CONNECTION_TIMEOUT, kConnectionIdleSeconds, MHD_OPTION_END));
    if (!daemon_) fail("cannot serve the page at {}", url);
    listener.socket.release();
  }

  std::string url;

 private:
  Reply live_view(std::string_view name) {
    std::unique_lock lock(board_.mutex);
    const auto camera = std::ranges::find(board_.cameras, name, &CameraStatus::name);
    if (camera == board_.cameras.end()) return reply_with("there is no such camera\n", kText, MHD_HTTP_NOT_FOUND);
    camera->view_wanted_until = after_seconds(kViewWantedSeconds);
    const std::shared_ptr<const std::string> jpeg = camera->view_jpeg;
    lock.unlock();
    return picture_reply(jpeg ? std::string_view(*jpeg) : std::string_view());
  }

  Reply route(MHD_Connection* connection, std::string_view path, std::string_view method) {
    if (method != "GET" && method != "HEAD")
      return reply_with("only GET is taken\n", kText, MHD_HTTP_METHOD_NOT_ALLOWED);
    if (path == "/") return reply_with(kPageHtml, "text/html; charset=utf-8");
    if (path == "/health") {
      const bool is_well = is_healthy(board_, post_);
      return reply_with(is_well ? "ok\n" : "degraded\n", kText, is_well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE);
    }
    if (!is_same_secret(value_of(connection, "Authorization", MHD_HEADER_KIND), authorization_))
      return reply_with("this needs the key, as `Authorization: Bearer KEY`\n", kText, MHD_HTTP_UNAUTHORIZED);
    if (path == "/metrics") return reply_with(metrics_text(board_, post_), "text/plain; version=0.0.4");
    if (path == "/status") return reply_with(status_as_json(board_, post_), kJson);
    if (path == "/view.jpg") return live_view(value_of(connection, "camera"));
    if (const std::shared_ptr<Record>& record = post_.record()) {
      if (path == "/events") return reply_with(record->search_as_json(search_of(connection), kEventsOnAPage), kJson);
      if (path == "/events.csv") return csv_reply(record, search_of(connection));
      if (path == "/scene.jpg" || path == "/detail.jpg")
        return picture_reply(record->picture(number_of(connection, "number"), path == "/detail.jpg"));
    }
    return reply_with("there is nothing here\n", kText, MHD_HTTP_NOT_FOUND);
  }

  MHD_Result answer(MHD_Connection* connection, const char* path, const char* method) noexcept {
    Reply reply;
    try {
      reply = route(connection, path, method);
    } catch (const Rejection& error) {
      reply = reply_with(error.what(), kText, MHD_HTTP_BAD_REQUEST);
    } catch (const std::exception& error) {
      reply = reply_with(error.what(), kText, MHD_HTTP_INTERNAL_SERVER_ERROR);
    }
    if (reply.response == nullptr) return MHD_NO;
    MHD_add_response_header(reply.response, "Content-Type", reply.type);
    MHD_add_response_header(reply.response, "Content-Security-Policy", kPolicy);
    MHD_add_response_header(reply.response, "X-Content-Type-Options", "nosniff");
    MHD_add_response_header(reply.response, "Cache-Control", "no-store");
    if (reply.status == MHD_HTTP_UNAUTHORIZED) MHD_add_response_header(reply.response, "WWW-Authenticate", "Bearer");
    const MHD_Result result = MHD_queue_response(connection, reply.status, reply.response);
    MHD_destroy_response(reply.response);
    return result;
  }

  const std::string authorization_;
  Board& board_;
  const PostOffice& post_;
  std::unique_ptr<MHD_Daemon, decltype(&MHD_stop_daemon)> daemon_{nullptr, &MHD_stop_daemon};
};

Page::Page(const PageConfig& config, Board& board, const PostOffice& post)
    : server_(std::make_unique<Server>(config, board, post)) {}

Page::~Page() = default;

const std::string& Page::url() const { return server_->url; }

}  // namespace thimble::watch
