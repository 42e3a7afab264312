// The HTTP interface: DeepStack's and CodeProject.AI's routes, the health report and the page. It knows no sockets.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "server/intake/form.h"
#include "server/service.h"

namespace thimble::server {

// What is absent is empty.
struct RequestHead {
  std::string_view method;
  std::string_view path;
  std::string_view content_type;
  std::optional<std::uint64_t> body_bytes;  // Unless the body comes in chunks.
  std::string_view api_key;                 // From a header.
  std::string_view min_confidence;          // From the query.
};

struct Reply {
  Status status = Status::ok;
  std::string body;
  const char* content_type = "application/json";
  const char* allowed_methods = nullptr;
};

Reply refusal_reply(Status status, std::string_view reason);
Reply finished_reply(const Job& job, const Catalogue& catalogue);

// The reply to a request that brings no picture, or nothing for one that does. Throws if there is no such route.
std::optional<Reply> reply_at_once(const RequestHead& head, const Service& service);

// A request with a picture, from its head to its job. Each step throws if the request is to be refused.
class Upload {
 public:
  Upload(const RequestHead& head, Service& service, JobPtr job);

  void feed(std::string_view bytes);
  JobPtr finish();

 private:
  void check_size(std::uint64_t bytes) const;
  void check_key(std::string_view offered);

  const Options& options_;
  JobPtr job_;
  FormReader form_;
  std::uint64_t received_bytes_ = 0;
  bool is_allowed_;
};

}  // namespace thimble::server
