// Frigate's ZeroMQ detector protocol, on a thread of its own.
#pragma once

#include <atomic>
#include <cstddef>
#include <string>
#include <thread>

#include "server/intake/frigate_request.h"
#include "server/zmq_gate.h"

namespace thimble::server {

class ZmqServer {
 public:
  // Binds the endpoint of the service's options and starts to serve.
  ZmqServer(Service& service, std::size_t most_tensor_bytes, int most_peers);
  // Sends the replies that are ready. No worker may still hold one of its jobs.
  ~ZmqServer();

  const std::string& endpoint() const { return endpoint_; }

 private:
  struct Sender;
  struct Detect;

  void run();
  void receive();
  void act_on(const Sender& sender, ZmqFrame& frame);
  void queue_detection(const Sender& sender, const TensorForm& form, ZmqFrame& frame);
  void compare_names(std::string_view wanted_model);
  void reply(const Sender& sender, std::string_view bytes);
  void refuse(const Sender& sender, std::string_view reason);

  Service& service_;
  Mailbox mailbox_;
  ZmqContext context_;
  ZmqGate gate_;
  ZmqSocket socket_;
  std::string endpoint_;
  bool has_warned_of_name_ = false;
  std::atomic<bool> is_stopping_ = false;
  std::thread thread_;
};

}  // namespace thimble::server
