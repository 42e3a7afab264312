// libmosquitto would keep what the broker has not acknowledged, and send it after reconnecting, however late. So each
// connection has a client of its own, and each message is waited for. Whether to try again is then the outbox's choice.
#include <mosquitto.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>

#include "base/error.h"
#include "watch/outputs/discovery.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

constexpr int kKeepAliveSeconds = 15;
constexpr int kAtLeastOnce = 1;
constexpr int kWaitMilliseconds = 20;
constexpr std::string_view kOnline = "online";
constexpr std::string_view kOffline = "offline";

class Mqtt final : public Sink {
 public:
  Mqtt(MqttConfig config, double timeout_seconds, std::shared_ptr<Board> board)
      : config_(std::move(config)), timeout_seconds_(timeout_seconds), board_(std::move(board)) {
    static const int started = mosquitto_lib_init();
    if (started != MOSQ_ERR_SUCCESS) fail("cannot start libmosquitto");
  }

  void prepare() override {
    // A broker that has restarted is found here, and costs the next event no try.
    if (client_ && mosquitto_loop(client_.get(), 0, 1) != MOSQ_ERR_SUCCESS) client_.reset();
    if (!client_) connect();
    for (std::size_t index = 0; index < told_.size(); ++index) {
      const std::string_view state = [&] {
        const std::lock_guard lock(board_->mutex);
        return board_->cameras[index].is_online ? kOnline : kOffline;
      }();
      if (told_[index] != state)
        publish(status_topic(config_, board_->cameras[index].name), state, true, timeout_seconds_);
      told_[index] = state;
    }
  }

  void send(const Event& event, bool is_stale, double seconds) override {
    publish(event_topic(config_, event.camera), to_json(event, is_stale), false, seconds);
  }

  // Without a DISCONNECT the broker publishes the will.
  void close() override { client_.reset(); }

 private:
  // What is still in the socket is thrown away with it.
  [[noreturn]] void hang_up(std::string_view cause) {
    const linger at_once{.l_onoff = 1};
    setsockopt(mosquitto_socket(client_.get()), SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once);
    client_.reset();
    fail("{}:{}: {}", config_.host, config_.port, cause);
  }

  void check(int result) {
    if (result == MOSQ_ERR_SUCCESS) return;
    if (refusal_ != 0) hang_up(mosquitto_connack_string(refusal_));
    hang_up(result == MOSQ_ERR_ERRNO ? std::strerror(errno) : mosquitto_strerror(result));
  }

  void wait_for(const bool& has_come, double seconds) {
    const Clock::time_point deadline = after_seconds(seconds);
    while (!has_come) {
      if (Clock::now() >= deadline) hang_up("the broker did not answer in time");
      check(mosquitto_loop(client_.get(), kWaitMilliseconds, 1));
    }
  }

  void publish(const std::string& topic, std::string_view payload, bool is_retained, double seconds) {
    is_acknowledged_ = false;
    check(mosquitto_publish(client_.get(), nullptr, topic.c_str(), static_cast<int>(payload.size()), payload.data(),
                            kAtLeastOnce, is_retained));
    wait_for(is_acknowledged_, seconds);
  }

  void connect() {
    client_.reset(mosquitto_new(nullptr, true, this));
    mosquitto* client = client_.get();
    if (client == nullptr) fail("out of memory");
    is_connected_ = false;
    refusal_ = 0;
    mosquitto_connect_callback_set(client, [](mosquitto*, void* self, int refusal) {
      static_cast<Mqtt*>(self)->refusal_ = refusal;
      static_cast<Mqtt*>(self)->is_connected_ = refusal == 0;
    });
    mosquitto_publish_callback_set(
        client, [](mosquitto*, void* self, int) { static_cast<Mqtt*>(self)->is_acknowledged_ = true; });
    check(mosquitto_int_option(client, MOSQ_OPT_TCP_NODELAY, 1));
    check(mosquitto_will_set(client, status_topic(config_).c_str(), kOffline.size(), kOffline.data(), kAtLeastOnce,
                             true));
    if (!config_.user.empty())
      check(mosquitto_username_pw_set(client, config_.user.c_str(),
                                      config_.password.empty() ? nullptr : config_.password.c_str()));
    if (!config_.ca_file.empty()) {
      check(mosquitto_tls_set(client, config_.ca_file.c_str(), nullptr, nullptr, nullptr, nullptr));
    } else if (config_.uses_tls) {
      check(mosquitto_tls_set(client, nullptr, "/etc/ssl/certs", nullptr, nullptr, nullptr));
    }
    check(mosquitto_connect(client, config_.host.c_str(), config_.port, kKeepAliveSeconds));
    wait_for(is_connected_, timeout_seconds_);

    for (const CameraStatus& camera : board_->cameras) {
      for (const auto& [topic, payload] : discovery_messages(config_, camera.name))
        publish(topic, payload, true, timeout_seconds_);
    }
    publish(status_topic(config_), kOnline, true, timeout_seconds_);
    told_.assign(board_->cameras.size(), {});
  }

  const MqttConfig config_;
  const double timeout_seconds_;
  const std::shared_ptr<Board> board_;
  std::unique_ptr<mosquitto, decltype(&mosquitto_destroy)> client_{nullptr, &mosquitto_destroy};
  bool is_connected_ = false;
  bool is_acknowledged_ = false;
  int refusal_ = 0;
  std::vector<std::string_view> told_;  // Of each camera, on this connection.
};

}  // namespace

std::unique_ptr<Sink> make_mqtt(const MqttConfig& config, double timeout_seconds, std::shared_ptr<Board> board) {
  return std::make_unique<Mqtt>(config, timeout_seconds, std::move(board));
}

}  // namespace thimble::watch
