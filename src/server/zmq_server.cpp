#include "server/zmq_server.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/paths.h"
#include "report/json.h"

namespace thimble::server {
namespace {

// Class, score, top, left, bottom and right. Frigate reads until a score is low, so unused rows are zeros.
using Rows = std::array<std::array<float, 6>, 20>;

constexpr int kMostUnsentReplies = 64;
constexpr int kPollMilliseconds = 250;

Rows rows_of(const Job& job) {
  Rows rows{};
  const auto width = static_cast<float>(job.size.width);
  const auto height = static_cast<float>(job.size.height);
  for (std::size_t i = 0; i < std::min(rows.size(), job.found.size()); ++i) {
    const auto& [class_index, score, x1, y1, x2, y2] = job.found[i].detection;
    rows[i] = {static_cast<float>(class_index), score, y1 / height, x1 / width, y2 / height, x2 / width};
  }
  return rows;
}

}  // namespace

struct ZmqServer::Sender {
  std::string identity;
  bool has_delimiter = false;  // The empty frame that a REQ socket puts first, and wants back.
  ZmqGate::HasGone has_gone;
};

struct ZmqServer::Detect final : Job {
  bool is_abandoned() const override { return !sender.has_gone || *sender.has_gone; }

  Sender sender;
};

ZmqServer::ZmqServer(Service& service, std::size_t most_tensor_bytes, int most_peers)
    : service_(service),
      gate_(context_, most_peers, std::max(most_tensor_bytes, kMostFrigateHeaderBytes), service.journal),
      socket_(context_, ZMQ_ROUTER) {
  socket_.set(ZMQ_RCVHWM, 1);
  socket_.set(ZMQ_SNDHWM, kMostUnsentReplies);
  // A peer that lost its power would otherwise keep its place for ever.
  socket_.set(ZMQ_TCP_KEEPALIVE, 1);
  socket_.set(ZMQ_TCP_KEEPALIVE_IDLE, 10);
  socket_.set(ZMQ_TCP_KEEPALIVE_INTVL, 2);
  socket_.set(ZMQ_IPV6, static_cast<int>(service.options.zmq_endpoint.starts_with("tcp://[")));
  gate_.guard(socket_);
  endpoint_ = socket_.bind(service.options.zmq_endpoint);
  thread_ = std::thread([this] { run(); });
}

ZmqServer::~ZmqServer() {
  is_stopping_ = true;
  mailbox_.ring();
  thread_.join();
}

void ZmqServer::run() {
  zmq_pollitem_t items[] = {
      socket_.poll_item(), gate_.events_item(), gate_.requests_item(), {nullptr, mailbox_.descriptor(), ZMQ_POLLIN, 0}};
  for (;;) {
    const bool is_last_turn = is_stopping_;
    for (const JobPtr& job : mailbox_.collect()) {
      const Sender& sender = static_cast<Detect&>(*job).sender;
      if (job->status != Status::ok) {
        refuse(sender, job->error);
        continue;
      }
      service_.journal.add_answer();
      const Rows rows = rows_of(*job);
      reply(sender, {reinterpret_cast<const char*>(rows.data()), sizeof rows});
    }
    if (is_last_turn) return;
    if (!is_stopping_) wait_for_input(items, gate_.has_waiting_peer() ? kPollMilliseconds : -1);
    gate_.attend();
    receive();
  }
}

void ZmqServer::receive() {
  ZmqFrame frame;
  if (!socket_.receive(frame)) return;
  Sender sender{std::string(frame.bytes())};
  socket_.receive(frame);
  sender.has_delimiter = frame.bytes().empty();
  if (sender.has_delimiter && frame.has_more()) socket_.receive(frame);
  sender.has_gone = gate_.note_message(frame.connection());
  try {
    act_on(sender, frame);
  } catch (const std::exception& error) {
    refuse(sender, error.what());
  }
  while (frame.has_more() && socket_.receive(frame)) continue;
}

// `frame` is the header.
void ZmqServer::act_on(const Sender& sender, ZmqFrame& frame) {
  const FrigateHeader header = parse_frigate_header(frame.bytes());
  switch (header.kind) {
    case FrigateHeader::Kind::ask_for_model:
      // Any other answer makes Frigate send its file, or go without a detector until it is restarted.
      compare_names(header.model_name);
      return reply(sender, R"({"model_available":true,"model_loaded":true})");
    case FrigateHeader::Kind::upload_model:
      service_.journal.add_refusal("a ZeroMQ request", "the server takes no models from its peers");
      return reply(sender, R"({"model_saved":false,"model_loaded":false})");
    case FrigateHeader::Kind::detect:
      return queue_detection(sender, header.tensor, frame);
  }
}

void ZmqServer::queue_detection(const Sender& sender, const TensorForm& form, ZmqFrame& frame) {
  if (!frame.has_more() || !socket_.receive(frame) || frame.has_more())
    fail("a detection takes two frames: the header and the tensor");
  auto job = std::make_unique<Detect>();
  job->sender = sender;
  job->reply_to = &mailbox_;
  job->detector = 0;
  job->is_raw = true;
  job->size = form.size;
  Spool& content = job->content.emplace(service_.space, std::size_t{3} * form.size.width * form.size.height);
  read_tensor_rows(form, frame.bytes(), [&content](std::string_view row) { content.append(row); });
  service_.queue.push(Lane::zmq, std::move(job));
}

void ZmqServer::compare_names(std::string_view wanted_model) {
  const std::string& served = service_.catalogue.detectors[0].name;
  if (file_stem(wanted_model) == served || std::exchange(has_warned_of_name_, true)) return;
  service_.options.warn(format("a ZeroMQ peer asks for \"{}\" and gets {}; its labels must be those of {}",
                               wanted_model, served, served));
}

void ZmqServer::reply(const Sender& sender, std::string_view bytes) {
  const std::string_view frames[] = {sender.identity, sender.has_delimiter ? "" : bytes, bytes};
  socket_.send(std::span(frames).first(sender.has_delimiter ? 3 : 2));
}

// The protocol has no errors. Frigate logs a reply of another length, and takes it for no detections.
void ZmqServer::refuse(const Sender& sender, std::string_view reason) {
  service_.journal.add_refusal("a ZeroMQ request", reason);
  std::string text;
  report::JsonWriter(text).begin_object().field("error", reason).end_object();
  if (text.size() == sizeof(Rows)) text += ' ';
  reply(sender, text);
}

}  // namespace thimble::server
