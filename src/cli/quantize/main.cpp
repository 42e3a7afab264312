// thimble quantize. It is a program of its own, so that its code counts towards no other command's budget.
#include "base/byte_size.h"
#include "base/error.h"
#include "base/thread_pool.h"
#include "cli/common/model_options.h"
#include "cli/common/progress_bar.h"
#include "report/json.h"
#include "report/text.h"
#include "tasks/quantize/quantize.h"

namespace thimble::cli {
namespace {

constexpr int kDecimals = 6;

struct QuantizeArguments {
  std::string model;
  std::vector<std::string> sources;
  std::string output;
  tasks::QuantizeRequest request;
  bool as_json = false;
};

std::string as_json(const Quantization& result) {
  std::string text;
  report::JsonWriter json(text);
  json.begin_object().key("agreement").fixed(result.agreement, kDecimals).field("measure", result.measure);
  json.field("calibration_pictures", result.calibration_pictures).field("check_pictures", result.check_pictures);
  json.field("integer_layers", result.integer_layers).key("float_layers").begin_array();
  for (const std::string& name : result.float_layers) json.value(name);
  json.end_array().key("integer_share").fixed(result.integer_share, kDecimals);
  json.field("file_bytes", result.file_bytes).end_object();
  return text + '\n';
}

std::string as_text(const Quantization& result, const std::string& output) {
  std::string text =
      format("wrote {}: {}, calibrated on {}\n", report::printable(output), format_byte_size(result.file_bytes),
             report::count_of(result.calibration_pictures, "picture"));
  text +=
      format("{} of {} in integers, with {:.1f}% of the multiplications\n", result.integer_layers,
             report::count_of(result.integer_layers + result.float_layers.size(), "layer"), 100 * result.integer_share);
  for (const std::string& name : result.float_layers) text += format("  left in float: {}\n", report::printable(name));
  return text + format("agreement with the original: {:.4f} ({}, on {} kept aside)\n", result.agreement,
                       result.measure == "cosine" ? "the outputs' cosine" : "mAP50-95",
                       report::count_of(result.check_pictures, "picture"));
}

Quantization quantize_with_bar(const QuantizeArguments& arguments) {
  std::optional<ProgressBar> bar;
  std::string shown_stage;
  std::size_t shown_done = 0;
  const auto progress = [&](std::string_view stage, std::size_t done, std::size_t total) {
    // Every frame of a video reports the same count.
    if (stage == shown_stage && done == shown_done) return;
    if (done == 0) bar.emplace(total, std::string(stage));
    bar.value().show(done);
    shown_stage = stage;
    shown_done = done;
  };
  return tasks::quantize(arguments.model, arguments.sources, arguments.output, arguments.request, progress);
}

int quantize(const QuantizeArguments& arguments) {
  const Quantization result = quantize_with_bar(arguments);
  print_warnings(result.warnings);
  print(arguments.as_json ? as_json(result) : as_text(result, arguments.output));
  return kSuccess;
}

void define_quantize(Command& command) {
  auto& arguments = command.keep<QuantizeArguments>();
  tasks::QuantizeRequest& request = arguments.request;
  command.positional("MODEL", arguments.model, "A float ONNX model that takes a picture").required();
  command.positional("PICTURES", arguments.sources, "Pictures, videos or folders, like those that it will see")
      .required();
  command.option("-o,--output", "FILE", arguments.output, "The ONNX file to write").required();
  command.option("--weight-bits", "N", request.weight_bits, "8, or 7 for speed on x86 CPUs without VNNI").range(7, 8);
  command.option("--min-agreement", "F", request.min_agreement, "Leave layers in float until it agrees this well")
      .range(0, 1)
      .shown_default("0.93 for boxes, else 0.99");
  command.option("--max-pictures", "N", request.max_pictures, "Of more pictures or frames, take this many evenly")
      .range(tasks::kLeastQuantizePictures, tasks::kMostQuantizePictures);
  command.flag("--json", arguments.as_json, "Print one line of JSON");
  command.option("--threads", "N", request.threads, "Threads to compute with")
      .range(1, ThreadPool::kMaxThreads)
      .shown_default("the cores allowed");
  add_head_option(command, request.head);
  add_picture_options(command, request.picture);
  command.footer(
      "A quarter of the pictures are kept aside, to measure the agreement with the original.\n\n"
      "Examples:\n"
      "  thimble quantize yolov5n.onnx photos/ -o yolov5n-int8.onnx\n"
      "  thimble quantize best.onnx gate.mp4 --weight-bits 7 -o best-int7.onnx");
  command.action([&arguments] { return quantize(arguments); });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble quantize", "Make an 8-bit model, calibrated on your pictures",
                                [](thimble::cli::Command& command) { thimble::cli::define_quantize(command); });
}
