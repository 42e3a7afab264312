// Why a request gets no answer. The statuses are HTTP's; over ZeroMQ only the message is sent.
#pragma once

#include <string>

#include "base/error.h"

namespace thimble::server {

enum class Status {
  ok = 200,
  bad_request = 400,
  unauthorised = 401,
  not_found = 404,
  wrong_method = 405,
  too_slow = 408,
  too_large = 413,
  headers_too_large = 431,
  failed = 500,
  unavailable = 503,
};

class Refusal : public Error {
 public:
  Refusal(Status status, const std::string& message) : Error(message), status_(status) {}

  Status status() const { return status_; }

 private:
  Status status_;
};

// Any other Error is about the client's input, and anything else is the server's own failure.
inline Status status_of(const std::exception& error) {
  if (const auto* refusal = dynamic_cast<const Refusal*>(&error)) return refusal->status();
  return dynamic_cast<const Error*>(&error) != nullptr ? Status::bad_request : Status::failed;
}

}  // namespace thimble::server
