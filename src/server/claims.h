// What the two protocols claim of the budget. It is shared out once, before anything is loaded, and whatever clients
// send later must fit its share or is refused.
#pragma once

#include <cstddef>

#include "server/options.h"
#include "tasks/crew.h"

namespace thimble::server {

class ProtocolClaims {
 public:
  // Claims the least that works. Every library must already be loaded.
  ProtocolClaims(tasks::Crew& crew, const Options& options);

  // Once the ledger is closed: asks for room for cookies, more peers, larger tensors and a larger spool.
  void grow();

  std::size_t spool_bytes() const { return spool_.bytes(); }
  // libzmq holds a whole tensor for each peer, so these two bound its memory. Both are 0 without ZeroMQ.
  std::size_t http_buffer_bytes() const { return buffer_bytes_; }
  std::size_t most_tensor_bytes() const { return tensor_bytes_; }
  int most_zmq_peers() const { return static_cast<int>(peers_); }

 private:
  const Options& options_;
  budget::Claim connections_;
  budget::Claim spool_;
  budget::Claim zmq_;
  std::size_t buffer_bytes_;
  std::size_t tensor_bytes_ = 0;
  std::size_t peers_ = 0;
};

}  // namespace thimble::server
