#include "server/claims.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/pages.h"
#include "server/http_server.h"

namespace thimble::server {
namespace {

// A result and its JSON, which libmicrohttpd copies.
constexpr std::size_t kBytesPerBox = 384;
// libzmq's threads, its inner sockets and the peers that wait for a place; and then each peer's queues.
constexpr std::size_t kZmqBytes = kMiB;
constexpr std::size_t kZmqPeerBytes = 96 * kKiB;
// Frigate reconnects after a timeout, and its old connection may still be closing.
constexpr std::size_t kLeastZmqPeers = 2;
constexpr std::size_t kMostZmqPeers = 64;
constexpr std::size_t kLeastSpoolBytes = 512 * kKiB;
constexpr std::size_t kMostExtraSpoolBytes = 8 * kMiB;

// Shapes too are held as results, as a reply that grows by doubling, and as its copy.
std::size_t reply_bytes(tasks::Crew& crew) {
  const auto has_shapes = [](const tasks::DetectTask& task) { return task.head().extras().count > 0; };
  const bool any_has_shapes = std::ranges::any_of(crew.workers()[0].detectors, has_shapes);
  return crew.most_detections() * kBytesPerBox + (any_has_shapes ? 4 * kMostShapeBytes : 0);
}

}  // namespace

ProtocolClaims::ProtocolClaims(tasks::Crew& crew, const Options& options)
    : options_(options),
      connections_(crew.ledger(), "connections", budget::Hold::standing,
                   options.most_connections() * (HttpServer::kBytesPerConnection + reply_bytes(crew))),
      spool_(crew.ledger(), "waiting pictures", budget::Hold::standing, kLeastSpoolBytes),
      zmq_(crew.ledger(), "ZeroMQ tensors", budget::Hold::standing),
      buffer_bytes_(HttpServer::kLeastBufferBytes) {
  if (options.zmq_endpoint.empty()) return;
  const vision::Size input = crew.workers()[0].detectors[0].input_size();
  const std::size_t samples = std::size_t{3} * input.width * input.height;
  tensor_bytes_ = samples * sizeof(float);
  peers_ = kLeastZmqPeers;
  spool_.resize(kLeastSpoolBytes + round_to_pages(samples));
  // One more tensor is being converted.
  zmq_.resize(kZmqBytes + peers_ * kZmqPeerBytes + (peers_ + 1) * tensor_bytes_);
}

void ProtocolClaims::grow() {
  // In whole pages, as libmicrohttpd maps a larger buffer.
  const std::size_t step_bytes = page_bytes();
  buffer_bytes_ +=
      step_bytes *
      connections_.grow({.unit_bytes = options_.most_connections() * step_bytes,
                         .most_units = divide_up(HttpServer::kMostBufferBytes - buffer_bytes_, step_bytes)});
  if (peers_ > 0) {
    peers_ += zmq_.grow(
        {.unit_bytes = kZmqPeerBytes + tensor_bytes_, .most_units = kMostZmqPeers - peers_, .one_part_in = 2});
    const std::size_t wanted_bytes = std::max<std::size_t>(options_.most_body_bytes, tensor_bytes_);
    tensor_bytes_ +=
        zmq_.grow({.unit_bytes = peers_ + 1, .most_units = wanted_bytes - tensor_bytes_, .one_part_in = 2});
  }
  spool_.grow({.most_units = kMostExtraSpoolBytes, .one_part_in = 8});
}

}  // namespace thimble::server
