#include "watch/outputs/post_office.h"

#include <sys/random.h>
#include <unistd.h>

#include <algorithm>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/overloaded.h"
#include "report/text.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

// What OpenSSL takes to start and to connect, and with the system's certificates, which libcurl reads all at once.
constexpr std::size_t kTlsBytes = 3 * kMiB / 2;
constexpr std::size_t kCertificatesBytes = 3 * kMiB / 2;
constexpr std::size_t kClientBytes = 256 * kKiB;

}  // namespace

std::size_t PostOffice::memory_bytes(const Config& config) {
  std::size_t bytes = threads(config) * Outbox::kMemoryBytes;
  if (config.record) bytes += Record::kMemoryBytes + Outbox::kMostPictureBytes;
  for (const OutputConfig& output : config.outputs) {
    const auto* mqtt = std::get_if<MqttConfig>(&output.way);
    const auto* webhook = std::get_if<WebhookConfig>(&output.way);
    bytes += kClientBytes + (mqtt != nullptr && mqtt->uses_tls ? kTlsBytes : 0);
    if (webhook != nullptr && webhook->url.starts_with("https")) bytes += kTlsBytes + kCertificatesBytes;
  }
  return bytes;
}

PostOffice::PostOffice(const Config& config, const std::shared_ptr<Board>& board, const Log& log)
    : log_(log), rules_(config.rules), configured_(config.outputs.size()) {
  if (getentropy(&run_, sizeof run_) != 0) fail_with_errno("get", "random numbers");
  if (config.record) record_ = std::make_shared<Record>(*config.record, Record::Access::write);
  Delivery printing;
  for (const OutputConfig& output : config.outputs) {
    std::unique_ptr<Sink> sink =
        std::visit(Overloaded{[](const CommandConfig& command) { return make_command(command); },
                              [](const WebhookConfig& webhook) { return make_webhook(webhook); },
                              [&](const MqttConfig& mqtt) { return make_mqtt(mqtt, output.timeout_seconds, board); }},
                   output.way);
    const Delivery delivery{output.timeout_seconds, output.fresh_seconds, output.retries,
                            std::holds_alternative<CommandConfig>(output.way)};
    outboxes_.push_back(std::make_unique<Outbox>(output.name, std::move(sink), delivery, log));
  }
  outboxes_.push_back(std::make_unique<Outbox>("standard output", make_printer(STDOUT_FILENO), printing, log));
  if (record_) outboxes_.push_back(std::make_unique<Outbox>("the record", make_record_sink(record_), printing, log));
}

void PostOffice::post(Event event) {
  event.id = format("{:016x}-{}", run_, ++count_);
  const std::shared_ptr<const Pictures> pictures = std::move(event.pictures);
  const auto bare = std::make_shared<const Event>(event);
  for (std::size_t output = 0; output < configured_; ++output) {
    bool is_wanted = false;
    bool opens = false;
    for (const Rule& rule : rules_) {
      if (std::ranges::count(rule.outputs, output) == 0 || !rule.matches(event)) continue;
      is_wanted = true;
      opens = opens || rule.opens();
    }
    if (is_wanted) outboxes_[output]->post(bare, opens);
  }
  outboxes_[configured_]->post(bare);
  event.pictures = pictures;
  if (record_) outboxes_.back()->post(std::make_shared<const Event>(std::move(event)));
}

void PostOffice::wait_for_room() const {
  for (std::size_t index = configured_; index < outboxes_.size(); ++index) outboxes_[index]->wait_for_room();
}

PostOffice::Ending PostOffice::close(double seconds) {
  for (const auto& outbox : outboxes_) outbox->begin_closing();
  const Clock::time_point deadline = after_seconds(seconds);
  Ending ending;
  for (const auto& outbox : outboxes_) {
    ending.has_stuck_thread = !outbox->finish(deadline) || ending.has_stuck_thread;
    const Outbox::Tally tally = outbox->tally();
    const std::uint64_t lost = tally.queued + tally.dropped;
    if (lost > 0) log_.warn(format("{} did not get {}", outbox->name(), report::count_of(lost, "event")));
    ending.has_delivered_all = ending.has_delivered_all && lost == 0;
  }
  return ending;
}

}  // namespace thimble::watch
