// thimble serve. It is a program of its own, so that no other command loads libmicrohttpd.
#include <cstdlib>

#include "base/error.h"
#include "base/paths.h"
#include "cli/common/model_options.h"
#include "cli/common/reader_options.h"
#include "server/intake/form.h"
#include "server/server.h"

namespace thimble::cli {
namespace {

// Keeps every descriptor in reach of select().
constexpr int kMostWorkers = 64;
constexpr int kLongestQueue = 256;

struct ServeArguments {
  std::optional<std::string> model;
  std::vector<std::string> custom_models;
  std::string labels;
  tasks::DetectOptions detect{.nms = {.max_detections = server::kUsualMostBoxes}};
  bool has_no_plates = false;
  std::optional<std::string> plate_detector;
  std::optional<std::string> plate_reader;
  tasks::TextOptions text;
  tasks::Settings settings;
  std::optional<std::string> api_key;
  server::Options server{.warn = print_warning};
};

void add_detector(server::Models& models, std::string_view name, const std::string& path,
                  tasks::DetectOptions options) {
  for (const std::string& other : models.names) {
    if (lower_case(other) == lower_case(name))
      throw UsageError(format("two models are called \"{}\"; rename one of the files", name));
  }
  models.names.emplace_back(name);
  models.lineup.detectors.push_back({model::load_network(path), std::move(options)});
}

server::Models load_models(const ServeArguments& arguments) {
  server::Models models;
  tasks::DetectOptions first = arguments.detect;
  first.labels = inspect::read_labels_file(arguments.labels);
  add_detector(models, arguments.model ? file_stem(*arguments.model) : "yolox_nano", detector_path(arguments.model),
               std::move(first));
  // The options that describe a model are about the first.
  const tasks::DetectOptions others{.confidence = arguments.detect.confidence, .nms = arguments.detect.nms};
  for (const std::string& path : arguments.custom_models) add_detector(models, file_stem(path), path, others);
  if (!arguments.has_no_plates)
    models.lineup.plates = {tasks::load_plate_networks(arguments.plate_detector, arguments.plate_reader),
                            {others, arguments.text}};
  return models;
}

std::string api_key(const ServeArguments& arguments) {
  const char* inherited = std::getenv("THIMBLE_API_KEY");
  if (!arguments.api_key && inherited == nullptr) return "";
  // An empty key is most likely an unset variable in a script, and must not open the server to everyone.
  const std::string_view key = server::trimmed(arguments.api_key ? std::string_view(*arguments.api_key) : inherited);
  if (key.empty() || key.size() > server::kMostFieldBytes)
    throw UsageError(format("the API key must have 1 to {} characters", server::kMostFieldBytes));
  return std::string(key);
}

std::string zmq_endpoint(std::string_view text) {
  // libzmq binds to no names, but Frigate's side of the setting often has this one.
  constexpr std::string_view kLocalhost = "tcp://localhost:";
  if (text.starts_with(kLocalhost)) return format("tcp://127.0.0.1:{}", text.substr(kLocalhost.size()));
  if (!text.starts_with("tcp://") && !text.starts_with("ipc://")) fail("write tcp://ADDRESS:PORT or ipc://PATH");
  return std::string(text);
}

int serve(ServeArguments& arguments) {
  arguments.server.api_key = api_key(arguments);
  const auto announce = [](const server::Addresses& addresses) {
    if (!addresses.zmq.empty()) {
      print_note(format("ZeroMQ at {} for up to {} peers, and tensors of up to {}", addresses.zmq,
                        addresses.most_zmq_peers, format_byte_size(addresses.most_tensor_bytes)));
    }
    print_note(format("Listening on {}", addresses.http));
  };
  server::serve(load_models(arguments), arguments.server, arguments.settings, announce);
  return kSuccess;
}

void add_server_options(Command& command, ServeArguments& arguments) {
  server::Options& options = arguments.server;
  command.option("--host", "ADDRESS", options.host, "Where to listen; 0.0.0.0 lets other machines in");
  command.option("--port", "N", options.port, "The HTTP port; 0 takes any free one").range(0, 65535);
  command.custom(
      "--zmq", "ENDPOINT", [&options](std::string_view text) { options.zmq_endpoint = zmq_endpoint(text); },
      "Also be Frigate's ZeroMQ detector, at tcp://127.0.0.1:5555 or ipc:///path, say");
  command.option("--api-key", "KEY", arguments.api_key, "What HTTP clients must send")
      .shown_default("$THIMBLE_API_KEY, or none");
  command.option("--workers", "N", options.workers, "Pictures in work at once; they divide the threads")
      .range(1, kMostWorkers);
  command.option("--queue", "N", options.queue_length, "Requests that may wait; more get 503").range(1, kLongestQueue);
  command.size("--max-body", options.most_body_bytes, "The largest request; a larger one gets 413").range(kKiB, kGiB);
  command.option("--timeout", "SECONDS", options.timeout_seconds, "For a request's headers, and again for its body")
      .range(0.1, 3600);
}

void define_serve(Command& command) {
  auto& arguments = command.keep<ServeArguments>();
  tasks::DetectOptions& detect = arguments.detect;
  command.option("-m,--model", "MODEL", arguments.model, "An ONNX or .thimble detector")
      .shown_default("YOLOX-Nano, downloaded once");
  command.option("--custom", "MODEL", arguments.custom_models, "One more, at /v1/vision/custom/ and its file's stem");
  add_server_options(command, arguments);
  add_resource_options(command, arguments.settings);
  command
      .option("--conf", "SCORE", detect.confidence, "Keep boxes that score above this, unless a request names its own")
      .range(0, 1);
  command.option("--iou", "OVERLAP", detect.nms.iou_threshold, "Drop a box that overlaps a better one by more")
      .range(0, 1);
  command.option("--max-det", "N", detect.nms.max_detections, "The most boxes in a reply").range(1, 1000);
  add_classes_option(command, detect);
  command.flag("--agnostic-nms", detect.nms.across_classes, "Let a box suppress those of other classes too");
  add_labels_option(command, arguments.labels);
  add_head_option(command, detect.head);
  add_picture_options(command, detect.picture);
  command.flag("--no-plates", arguments.has_no_plates, "Save the memory of the two networks for licence plates");
  command.option("--plate-detector", "MODEL", arguments.plate_detector, "The network that finds plates")
      .shown_default("built in");
  add_reader_options(command, arguments.plate_reader, arguments.text);
  command
      .option("--text-conf", "SCORE", arguments.server.least_text_confidence,
              "Leave out a plate that is read less surely")
      .range(0, 1);
  command.footer(
      "Examples:\n"
      "  thimble serve -m yolov5n.onnx\n"
      "  curl -F image=@street.jpg http://127.0.0.1:32168/v1/vision/detection\n"
      "  thimble serve -m yolov5n-320.onnx --zmq tcp://127.0.0.1:5555 --no-plates --budget 48M");
  command.action([&arguments] { return blaming_classes([&] { return serve(arguments); }); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble serve",
                                "Be the detector of Frigate or Home Assistant, over HTTP and ZeroMQ",
                                [](thimble::cli::Command& command) { thimble::cli::define_serve(command); });
}
