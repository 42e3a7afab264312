// The service's HTTP server, on a thread of its own. It only reads: nothing that a client sends changes a setting.
#pragma once

#include <memory>
#include <string>

#include "watch/board.h"
#include "watch/outputs/post_office.h"

namespace thimble::watch {

class Page {
 public:
  static constexpr unsigned kMostConnections = 8;
  // Each connection can hold a picture, or a page of events.
  static constexpr std::size_t kMemoryBytes = std::size_t{kMostConnections + 2} * 160 * 1024;

  // It borrows both. Throws if the address cannot be had.
  Page(const PageConfig& config, Board& board, const PostOffice& post);
  ~Page();

  const std::string& url() const;

 private:
  class Server;

  std::unique_ptr<Server> server_;
};

}  // namespace thimble::watch
