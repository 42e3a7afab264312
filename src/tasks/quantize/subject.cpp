#include "tasks/quantize/subject.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/error.h"
#include "base/function_ref.h"
#include "graph/control_flow.h"
#include "graph/ranks.h"
#include "inspect/classifier.h"
#include "model/packed_format.h"
#include "onnx/import.h"

namespace thimble::tasks::quantizer {
namespace {

constexpr int kUsualInputSide = 640;

graph::Graph import_float_model(const std::shared_ptr<const InputFile>& file) {
  std::array<char, model::kPackedMagic.size()> start{};
  file->read_some(0, std::as_writable_bytes(std::span(start)));
  if (std::ranges::equal(start, model::kPackedMagic))
    fail("{} is a packed model; quantise the ONNX file that it was made from, and pack the result", file->path());
  graph::Graph graph = onnx::import_model(file);
  // Import spells every quantised operator with these.
  if (std::ranges::any_of(graph.nodes, [](const graph::Node& node) {
        return graph::is_one_of(node.op, "QuantizeLinear DequantizeLinear DynamicQuantizeLinear") ||
               node.op.ends_with("FakeQuantize");
      })) {
    fail("{} is already quantised; start from its float original", file->path());
  }
  if (graph::has_control_flow(graph))
    fail(
        "{} has If or Loop, which thimble runs but cannot write; export it with fixed sizes, which usually removes "
        "them",
        file->path());
  return graph;
}

// Each inspection refuses a model that is not of its kind. What is wrong with the options or the input, the last says.
void inspect_subject(Subject& subject, const inspect::PictureOptions& options, const inspect::HeadChoice& head) {
  const auto is_accepted = [&](FunctionRef<inspect::PictureModel()> inspection) {
    try {
      subject.picture = inspection();
      return true;
    } catch (const Error&) {
      if (head) throw;
      return false;
    }
  };
  const graph::Graph& graph = subject.graph();
  if (is_accepted([&] { return inspect::inspect_detector(graph, options, head); })) {
    subject.detector = {.head = head, .picture = options};
    subject.detector->picture.fit = "stretch";
    return;
  }
  if (graph.outputs.size() == 1 && is_accepted([&] { return inspect::inspect_classifier(graph, options); })) return;
  subject.picture = inspect::inspect_picture_model(graph, options, kUsualInputSide);
  subject.picture.preprocessing = inspect::overridden(inspect::preset_named("yolo"), options);
  if (subject.picture.input.type == DataType::float32 && !options.sets_normalisation()) {
    subject.picture.warnings.emplace_back(
        "the model is no detector or classifier that thimble knows; assuming --preprocess yolo, and the file is "
        "useless if it takes other values");
  }
}

void complete_ports(Subject& subject) {
  bool has_float16 = false;
  for (const auto* ports : {&subject.shapes().inputs, &subject.shapes().outputs}) {
    for (const graph::Port& port : *ports) {
      const int rank = subject.shapes().tensor(port.tensor).shape.rank();
      subject.outline.shapes.try_emplace(port.name, rank, std::string());
      has_float16 = has_float16 || port.declared_type == DataType::float16;
    }
  }
  if (has_float16) subject.picture.warnings.emplace_back("the model's float16 inputs and outputs become float32");
}

}  // namespace

Subject load_subject(const std::string& path, inspect::PictureOptions options, const inspect::HeadChoice& head) {
  const auto file = std::make_shared<const InputFile>(path, InputFile::Changes::refused);
  Subject subject{model::make_network(path, import_float_model(file))};
  subject.outline = onnx::read_outline(*file);
  options.keeps_one_size = true;
  inspect_subject(subject, options, head);
  complete_ports(subject);
  return subject;
}

}  // namespace thimble::tasks::quantizer
