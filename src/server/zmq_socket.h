// libzmq, loaded on demand: with the libraries that it needs, it is 6 MiB of code for the budget to cover.
#pragma once

#include <zmq.h>

#include <span>
#include <string>
#include <string_view>

namespace thimble::server {

// Throws if it is not installed. Everything below calls it.
void load_zmq();

class ZmqContext {
 public:
  ZmqContext();
  ZmqContext(const ZmqContext&) = delete;
  ZmqContext& operator=(const ZmqContext&) = delete;
  ~ZmqContext();

  void* handle() const { return handle_; }

 private:
  void* handle_;
};

class ZmqFrame {
 public:
  ZmqFrame();
  ZmqFrame(const ZmqFrame&) = delete;
  ZmqFrame& operator=(const ZmqFrame&) = delete;
  ~ZmqFrame();

  std::string_view bytes();
  bool has_more();
  // The descriptor of the connection that it came on, as a monitor names it.
  int connection();

 private:
  friend class ZmqSocket;

  zmq_msg_t message_;
};

// Nothing here waits, except wait_for_input().
class ZmqSocket {
 public:
  ZmqSocket(const ZmqContext& context, int type);
  ZmqSocket(const ZmqSocket&) = delete;
  ZmqSocket& operator=(const ZmqSocket&) = delete;
  ~ZmqSocket();

  void set_bytes(int option, std::string_view bytes);
  template <class T>
  void set(int option, T value) {
    set_bytes(option, {reinterpret_cast<const char*>(&value), sizeof value});
  }

  // Returns the endpoint with any wildcard filled in.
  std::string bind(const std::string& endpoint);
  // From now on `events` are sent to `listener`, a ZMQ_PAIR.
  void report_to(ZmqSocket& listener, int events);

  // Replaces `frame` with the next one, if there is any.
  bool receive(ZmqFrame& frame);
  // A message that cannot be delivered is dropped.
  void send(std::span<const std::string_view> frames);

  zmq_pollitem_t poll_item() const { return {handle_, 0, ZMQ_POLLIN, 0}; }

 private:
  void* handle_;
  bool is_reporting_ = false;
};

// For ever, with a time of -1.
void wait_for_input(std::span<zmq_pollitem_t> items, int most_milliseconds);

}  // namespace thimble::server
