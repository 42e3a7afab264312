// The two ends of a TCP connection's life, which libmicrohttpd leaves to us so that every client gets a reply.
#pragma once

#include <sys/select.h>

#include <deque>
#include <string>

#include "base/file.h"
#include "server/intake/jobs.h"

namespace thimble::server {

struct Listener {
  FileDescriptor socket;
  std::string url;  // With the port that it got.
  bool is_loopback = false;
};

Listener listen_on(const std::string& host, int port);

// Whether the client has sent something on this connection, and nothing has been sent to it.
bool is_unanswered(int socket);

// Sockets that have had their last reply. Closing one while its client is still sending would reset the connection,
// and the client would report that instead of the reply. So what it sends is discarded for a while.
class Lingering {
 public:
  void add(FileDescriptor socket);

  bool empty() const { return sockets_.empty(); }
  // Returns the highest descriptor, or -1.
  int watch(fd_set& readable) const;
  void drain(const fd_set& readable);

 private:
  struct Entry {
    FileDescriptor socket;
    Clock::time_point deadline;
  };

  std::deque<Entry> sockets_;
};

}  // namespace thimble::server
