#include "server/zmq_gate.h"

#include <fcntl.h>
#include <poll.h>

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <utility>

namespace thimble::server {
namespace {

constexpr std::chrono::milliseconds kHandshakeTime{5000};
// With time for libzmq's timer to be late.
constexpr auto kSurelyInTime = kHandshakeTime + std::chrono::seconds(1);
// A peer that only replaces its own socket waits far less.
constexpr std::chrono::seconds kUnreportedWait{1};
// Each takes some of libzmq's memory. More are a flood, and are refused.
constexpr std::size_t kMostWaitingPeers = 16;
constexpr int kHandshakeFailures =
    ZMQ_EVENT_HANDSHAKE_FAILED_NO_DETAIL | ZMQ_EVENT_HANDSHAKE_FAILED_PROTOCOL | ZMQ_EVENT_HANDSHAKE_FAILED_AUTH;

}  // namespace

ZmqGate::ZmqGate(const ZmqContext& context, int most_peers, std::size_t most_frame_bytes, Journal& journal)
    : most_peers_(static_cast<std::size_t>(most_peers)),
      most_frame_bytes_(most_frame_bytes),
      journal_(journal),
      events_(context, ZMQ_PAIR),
      requests_(context, ZMQ_ROUTER) {
  requests_.bind("inproc://zeromq.zap.01");
}

void ZmqGate::guard(ZmqSocket& socket) {
  socket.set(ZMQ_MAXMSGSIZE, static_cast<std::int64_t>(most_frame_bytes_));
  socket.set_bytes(ZMQ_ZAP_DOMAIN, "thimble");
  socket.set(ZMQ_HANDSHAKE_IVL, static_cast<int>(kHandshakeTime.count()));
  socket.report_to(events_, ZMQ_EVENT_ACCEPTED | ZMQ_EVENT_DISCONNECTED | kHandshakeFailures);
}

void ZmqGate::read_events() {
  for (ZmqFrame frame; events_.receive(frame);) {
    // An event is its number and a value, such as a descriptor, and then a frame with the endpoint.
    std::uint16_t event = 0;
    std::int32_t connection = 0;
    if (!frame.has_more() || frame.bytes().size() != sizeof event + sizeof connection) continue;
    std::memcpy(&event, frame.bytes().data(), sizeof event);
    std::memcpy(&connection, frame.bytes().data() + sizeof event, sizeof connection);
    if ((event & kHandshakeFailures) != 0) {
      handshake_has_failed_ = true;
      continue;
    }
    if (const auto closed = connections_.extract(connection)) note_end(closed.mapped());
    if (event == ZMQ_EVENT_ACCEPTED) {
      connections_.emplace(connection, Connection{FileDescriptor(fcntl(connection, F_DUPFD_CLOEXEC, 0))});
    } else {
      handshake_has_failed_ = false;
    }
  }
}

// libzmq drops a peer whose frame is too large without a word. All that shows is an end that the peer did not make.
void ZmqGate::note_end(const Connection& connection) {
  *connection.has_gone = true;
  pollfd state{connection.socket.get(), POLLRDHUP, 0};
  if ((handshake_has_failed_ && !connection.is_in) || state.fd < 0 || poll(&state, 1, 0) != 0) return;
  journal_.add_refusal("a ZeroMQ message",
                       format("it is larger than the {} that the server has memory for, or is not ZeroMQ; send smaller "
                              "tensors, or raise --budget or --max-body",
                              format_byte_size(most_frame_bytes_)));
}

// A question is its asker, an empty frame, a version, an id, and frames about the peer.
void ZmqGate::read_questions() {
  for (ZmqFrame frame; requests_.receive(frame);) {
    Question question{std::string(frame.bytes())};
    for (int index = 1; frame.has_more() && requests_.receive(frame); ++index) {
      if (index == 3) question.id = frame.bytes();
    }
    questions_.push_back(std::move(question));
  }
}

void ZmqGate::count_in(Connection& connection) {
  if (!std::exchange(connection.is_in, true) && !unclaimed_answers_.empty()) unclaimed_answers_.pop_front();
}

std::size_t ZmqGate::places_in_use() {
  const Clock::time_point long_ago = Clock::now() - kSurelyInTime;
  std::size_t surely_in = 0;
  for (auto& [descriptor, connection] : connections_) {
    if (connection.since < long_ago) count_in(connection);
    surely_in += connection.is_in ? 1 : 0;
  }
  // An answer that is older than that, or beyond the other connections, went to a peer that has left.
  while (!unclaimed_answers_.empty() &&
         (unclaimed_answers_.front() < long_ago || surely_in + unclaimed_answers_.size() > connections_.size())) {
    unclaimed_answers_.pop_front();
  }
  return surely_in + unclaimed_answers_.size();
}

void ZmqGate::answer(const Question& question, bool admits) {
  const std::string_view frames[] = {
      question.asker, "", "1.0", question.id, admits ? "200" : "400", admits ? "" : "too many peers", "", ""};
  requests_.send(frames);
  if (admits) unclaimed_answers_.push_back(Clock::now());
}

void ZmqGate::attend() {
  // Questions first, so that the connection of each is known.
  read_questions();
  read_events();
  const Clock::time_point now = Clock::now();
  std::erase_if(questions_, [&](const Question& question) { return now - question.since > kHandshakeTime; });
  // The newest is the likeliest to be there still.
  for (; places_in_use() < most_peers_ && !questions_.empty(); questions_.pop_back()) answer(questions_.back(), true);
  const auto report = [&] {
    journal_.add_refusal("a ZeroMQ peer", format("the server has memory for only {} at once", most_peers_));
  };
  for (; questions_.size() > kMostWaitingPeers; questions_.pop_front()) {
    answer(questions_.front(), false);
    report();
  }
  for (Question& question : questions_) {
    if (now - question.since > kUnreportedWait && !std::exchange(question.is_reported, true)) report();
  }
}

ZmqGate::HasGone ZmqGate::note_message(int connection) {
  const auto found = connections_.find(connection);
  if (found == connections_.end()) return nullptr;
  count_in(found->second);
  return found->second.has_gone;
}

}  // namespace thimble::server
