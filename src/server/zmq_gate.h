// Limits the peers of a socket, and tells when one has gone. libzmq has no such limit, and buffers a whole message for
// each peer; but it asks an authentication handler (ZeroMQ RFC 27) before it takes a peer's first message.
#pragma once

#include <atomic>
#include <map>
#include <memory>

#include "server/service.h"
#include "server/zmq_socket.h"

namespace thimble::server {

class ZmqGate {
 public:
  using HasGone = std::shared_ptr<const std::atomic<bool>>;

  ZmqGate(const ZmqContext& context, int most_peers, Journal& journal);

  // Before `socket` is bound. The gate must outlive it.
  void guard(ZmqSocket& socket);

  // Call attend() when either has input.
  zmq_pollitem_t events_item() const { return events_.poll_item(); }
  zmq_pollitem_t requests_item() const { return requests_.poll_item(); }
  void attend();

  // Null if that connection has already closed.
  HasGone watch(int connection) const;

 private:
  void read_events();

  const std::size_t most_peers_;
  Journal& journal_;
  ZmqSocket events_;
  ZmqSocket requests_;
  std::map<int, std::shared_ptr<std::atomic<bool>>> connections_;
  // A request does not name its connection, so this is an upper bound. It is exact again once the peers that were
  // turned away have closed.
  std::size_t admitted_ = 0;
};

}  // namespace thimble::server
