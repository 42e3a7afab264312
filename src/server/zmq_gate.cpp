#include "server/zmq_gate.h"

#include <algorithm>
#include <cstdint>
#include <cstring>

namespace thimble::server {
namespace {

constexpr int kHandshakeMilliseconds = 5000;

}  // namespace

ZmqGate::ZmqGate(const ZmqContext& context, int most_peers, Journal& journal)
    : most_peers_(static_cast<std::size_t>(most_peers)),
      journal_(journal),
      events_(context, ZMQ_PAIR),
      requests_(context, ZMQ_REP) {
  requests_.bind("inproc://zeromq.zap.01");
}

void ZmqGate::guard(ZmqSocket& socket) {
  socket.set_bytes(ZMQ_ZAP_DOMAIN, "thimble");
  socket.set(ZMQ_HANDSHAKE_IVL, kHandshakeMilliseconds);
  socket.report_to(events_, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED);
}

void ZmqGate::read_events() {
  for (ZmqFrame frame; events_.receive(frame);) {
    // An event is its number and a descriptor, and then a frame with the endpoint.
    std::uint16_t event = 0;
    std::int32_t connection = 0;
    if (!frame.has_more() || frame.bytes().size() != sizeof event + sizeof connection) continue;
    std::memcpy(&event, frame.bytes().data(), sizeof event);
    std::memcpy(&connection, frame.bytes().data() + sizeof event, sizeof connection);
    if (const auto closed = connections_.extract(connection)) *closed.mapped() = true;
    admitted_ = std::min(admitted_, connections_.size());
    if (event == ZMQ_EVENT_ACCEPTED) connections_[connection] = std::make_shared<std::atomic<bool>>(false);
  }
}

void ZmqGate::attend() {
  read_events();
  // A request is a version, an id, and frames about the peer.
  ZmqFrame frame;
  if (!requests_.receive(frame) || !requests_.receive(frame)) return;
  const std::string id(frame.bytes());
  while (frame.has_more() && requests_.receive(frame)) continue;

  read_events();
  // The one that asks is among the connections, and not yet admitted.
  admitted_ = std::min(admitted_, std::max<std::size_t>(connections_.size(), 1) - 1);
  const bool has_room = admitted_ < most_peers_;
  if (has_room) {
    ++admitted_;
  } else {
    journal_.add_refusal("a ZeroMQ peer", format("the server has memory for only {} at once", most_peers_));
  }
  const std::string_view reply[] = {"1.0", id, has_room ? "200" : "400", has_room ? "" : "too many peers", "", ""};
  requests_.send(reply);
}

ZmqGate::HasGone ZmqGate::watch(int connection) const {
  const auto found = connections_.find(connection);
  return found != connections_.end() ? found->second : nullptr;
}

}  // namespace thimble::server
