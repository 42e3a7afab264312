// Limits the peers of a socket, and tells when one has gone. libzmq has no such limit, and buffers a whole message for
// each peer; but it asks an authentication handler (ZeroMQ RFC 27) before it takes a peer's first message.
//
// A peer that finds no place is not refused, since its socket would never try again. Frigate replaces its socket after
// each timeout, and the new one can come before the old one's end is seen. So the question stays unanswered until there
// is a place. If none comes, libzmq gives up the handshake, and the peer reconnects by itself and keeps its request.
//
// A question does not name its connection, so the places in use are known only as an upper bound: the connections that
// are surely in, because they have sent a message or outlived any handshake, and the answers that none has yet shown
// itself for.
#pragma once

#include <atomic>
#include <deque>
#include <map>
#include <memory>

#include "base/file.h"
#include "server/service.h"
#include "server/zmq_socket.h"

namespace thimble::server {

class ZmqGate {
 public:
  using HasGone = std::shared_ptr<const std::atomic<bool>>;

  ZmqGate(const ZmqContext& context, int most_peers, std::size_t most_frame_bytes, Journal& journal);

  // Before `socket` is bound. The gate must outlive it.
  void guard(ZmqSocket& socket);

  // Call attend() when either has input, and now and then while a peer waits.
  zmq_pollitem_t events_item() const { return events_.poll_item(); }
  zmq_pollitem_t requests_item() const { return requests_.poll_item(); }
  bool has_waiting_peer() const { return !questions_.empty(); }
  void attend();

  // For each message. Null if its connection has already closed.
  HasGone note_message(int connection);

 private:
  struct Connection {
    FileDescriptor socket;  // A duplicate, which shows afterwards which side hung up.
    Clock::time_point since = Clock::now();
    bool is_in = false;
    std::shared_ptr<std::atomic<bool>> has_gone = std::make_shared<std::atomic<bool>>(false);
  };
  struct Question {
    std::string asker;
    std::string id;
    Clock::time_point since = Clock::now();
    bool is_reported = false;
  };

  void read_events();
  void note_end(const Connection& connection);
  void read_questions();
  void count_in(Connection& connection);
  std::size_t places_in_use();
  void answer(const Question& question, bool admits);

  const std::size_t most_peers_;
  const std::size_t most_frame_bytes_;
  Journal& journal_;
  ZmqSocket events_;
  ZmqSocket requests_;
  std::map<int, Connection> connections_;
  std::deque<Question> questions_;
  std::deque<Clock::time_point> unclaimed_answers_;
  bool handshake_has_failed_ = false;  // libzmq says so just before it reports that connection's end.
};

}  // namespace thimble::server
