// Models go the whole way: loading, head recognition, planning and, if they are small, a run.
#include <algorithm>
#include <cstring>

#include "base/byte_size.h"
#include "base/error.h"
#include "fuzz/targets.h"
#include "inspect/metadata.h"
#include "model/packed_format.h"
#include "support/yolo_model.h"
#include "tasks/detect.h"
#include "tasks/tensors.h"

namespace thimble::fuzz {
namespace {

constexpr std::int64_t kDynamicExtent = 8;
// A small file may rightly describe a great deal of work, on which the fuzzer would only run out of time or memory.
constexpr std::int64_t kMostElementsPlanned = 1 << 20;
constexpr std::size_t kMostBytesRun = 256 * kKiB;
constexpr double kLongestRunNs = 2e5;
const tasks::Settings kSettings{.budget_bytes = 64 * kMiB, .threads = 1};

testing::YoloFamily family_of(char byte) {
  return testing::kYoloFamilies[static_cast<std::uint8_t>(byte) % std::size(testing::kYoloFamilies)];
}

bool is_cheap(const tasks::Session& session) {
  session.context().ledger().choose();
  return session.option().bytes() <= kMostBytesRun && session.option().time_ns <= kLongestRunNs;
}

void run_on_tensors(const model::NetworkPtr& network) {
  const graph::Graph& graph = network->graph;
  std::vector<graph::Shape> shapes(graph.inputs.size());
  std::vector<std::vector<std::uint8_t>> data;
  std::vector<TensorView> inputs;
  for (std::size_t i = 0; i < shapes.size(); ++i) {
    const graph::Tensor& tensor = graph.tensor(graph.inputs[i].tensor);
    for (const std::int64_t extent : tensor.shape) shapes[i].push_back(extent < 0 ? kDynamicExtent : extent);
    if (shapes[i].element_count() > kMostElementsPlanned) return;
    // Zeros are valid as indices, and ones are not.
    data.emplace_back(graph::tensor_bytes(tensor.type, shapes[i]) + 1, graph.nodes.size() % 2);
    inputs.push_back({tensor.type, {shapes[i].begin(), shapes[i].end()}, data.back().data()});
  }
  tasks::TensorTask task(tasks::Context{kSettings}, network);
  task.expect(inputs);
  if (is_cheap(task.session())) task.run(inputs);
}

void run_as_detector(const model::NetworkPtr& network) {
  tasks::DetectTask task(tasks::Context{kSettings}, network);
  const std::uint8_t red[] = {255, 0, 0};
  if (is_cheap(task.session())) task.find(PixelView{red, 1, 1});
}

void exercise_model(const model::NetworkPtr& network) {
  run_on_tensors(network);
  const auto is_fixed = [&](const graph::Port& port) {
    return std::ranges::all_of(network->graph.tensor(port.tensor).shape, [](auto extent) { return extent >= 0; });
  };
  // Too large a fixed input has been left out above, and a dynamic one would get 640 x 640.
  const std::vector<graph::Port>& inputs = network->graph.inputs;
  if (inputs.size() != 1 || !is_fixed(inputs[0])) return;
  if (network->graph.tensor(inputs[0].tensor).shape.element_count() <= kMostElementsPlanned) run_as_detector(network);
}

}  // namespace

void onnx_model(std::string_view input) { exercise_model(model::load_network(as_file(input))); }

// The file's length and checksum are put right first, or no mutation would get past them.
void packed_model(std::string_view input) {
  using model::kChecksumBytes;
  std::string file(input);
  if (const std::uint64_t size = file.size(); size >= model::kPackedHeaderBytes + kChecksumBytes) {
    std::memcpy(&file[model::kPackedHeaderBytes - sizeof size], &size, sizeof size);
    model::Checksum checksum;
    checksum.add(std::as_bytes(std::span(file)).first(size - kChecksumBytes));
    const std::uint64_t sum = checksum.value();
    std::memcpy(&file[size - kChecksumBytes], &sum, sizeof sum);
  }
  onnx_model(file);
}

// The first byte chooses a sound detector, and the rest describes its head, rightly or not.
void head_description(std::string_view input) {
  if (input.empty()) return;
  const inspect::HeadChoice head = inspect::parse_head_description(input.substr(1), "head.yaml");
  const testing::YoloSpec spec{.family = family_of(input[0]), .width = 64, .height = 64};
  const auto side = [&](int vision::Size::* extent) {
    return head.picture.input_size.value_or(vision::Size()).*extent;
  };
  if (std::int64_t{side(&vision::Size::width)} * side(&vision::Size::height) > kMostElementsPlanned) return;
  tasks::DetectTask task(tasks::Context{kSettings}, model::make_network("model", testing::make_yolo_model(spec)),
                         {.head = head});
  task.find(testing::make_yolo_scene(spec).view());
}

// The first byte chooses a sound detector, and lines of KEY=VALUE are its metadata.
void model_metadata(std::string_view input) {
  if (input.empty()) return;
  const testing::YoloFamily family = family_of(input[0]);
  input.remove_prefix(1);
  graph::Graph graph = testing::make_yolo_model({.family = family, .width = 64, .height = 64});
  graph.metadata.clear();
  while (!input.empty()) {
    const std::string_view line = input.substr(0, input.find('\n'));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    graph.metadata.emplace_back(line.substr(0, line.find('=')), line.substr(line.find('=') + 1));
  }
  const tasks::DetectTask task(tasks::Context{kSettings}, model::make_network("model", std::move(graph)));
  inspect::stated_margin(task.session().network().graph);
}

}  // namespace thimble::fuzz
