#include "tasks/device_check.h"

#include <algorithm>
#include <climits>
#include <cmath>

#include "base/error.h"
#include "engine/engine.h"
#include "inspect/dense_head.h"
#include "ops/interpreter.h"
#include "passes/fold.h"
#include "program/lower.h"
#include "tasks/probe_networks.h"

namespace thimble::tasks {
namespace {

// As a share of a tensor's largest value. Rounding stays well under either, and one wrong term is above both somewhere.
float tolerance_of(Precision precision) { return precision == Precision::half ? 1e-2F : 1e-3F; }

// A network compiled where the context would run it.
struct Probe {
  Probe(const Context& context, graph::Graph graph, const program::Boundary& boundary)
      : network(model::make_network("the engine's check", std::move(graph))),
        engine(context.place_for(network).engine),
        shape(network->graph.tensor(network->graph.inputs[0].tensor).shape) {
    const graph::Graph specialised = passes::specialise(network->graph, {&shape, 1});
    const std::optional<inspect::DenseHead> head = inspect::find_dense_head(specialised);
    executable = engine->compile(program::lower(specialised, head ? &*head : nullptr, boundary));
  }

  [[noreturn]] void fail_at(std::string_view kernel) const {
    fail(
        "the kernel for {} gives wrong results on this machine ({}); please report it, with what `thimble doctor` "
        "prints",
        kernel, engine->description());
  }

  const model::NetworkPtr network;
  const std::shared_ptr<engine::Engine> engine;
  const graph::Shape shape;
  std::unique_ptr<engine::Executable> executable;
};

bool agree(const ops::TensorRef& found, const ops::Value& expected, float tolerance) {
  const std::span values(reinterpret_cast<const float*>(expected.bytes.data()), expected.shape.element_count());
  const float largest = std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
  return std::equal(values.begin(), values.end(), static_cast<const float*>(found.data),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance * largest; });
}

std::string convolutions_of(const engine::PlanReport& plan) {
  const auto first = std::ranges::find(plan.layers, "Conv+Sigmoid+Mul+Add", &engine::LayerReport::operators);
  return first != plan.layers.end() ? format(" ({})", first->algorithm) : "";
}

// A device's tile shapes, or the CPU's plainest plan and its most elaborate.
std::vector<plan::Option> options_of(const engine::Executable& executable, bool is_on_device) {
  const plan::Option last = executable.option_at({.band_level = INT_MAX, .upgrades = INT_MAX});
  std::vector<plan::Option> options{executable.option_at({}), last};
  for (int level = 1; is_on_device && level < last.dials.band_level; ++level)
    options.push_back(executable.option_at({.band_level = level}));
  return options;
}

void check_layers(const Context& context, const graph::Graph& graph) {
  const Probe probe(context, graph, {});
  const std::vector<float> other = scattered_values(probe.shape.element_count(), 2);
  const std::vector<float> input = scattered_values(probe.shape.element_count(), 1);
  const std::span bytes = std::as_bytes(std::span(input));
  const std::vector<ops::Value> expected =
      ops::interpret(graph, {{DataType::float32, probe.shape, {bytes.begin(), bytes.end()}}});
  for (const plan::Option& option : options_of(*probe.executable, context.has_device())) {
    probe.executable->prepare(option);
    // A device records its second run, which must not get by on what the first has left.
    for (const void* data : {other.data(), input.data()}) probe.executable->run({.tensors = {&data, 1}});
    for (std::size_t index = 0; index < expected.size(); ++index) {
      if (agree(probe.executable->output(index), expected[index], tolerance_of(context.precision()))) continue;
      const std::string& kernel = graph.outputs[index].name;
      probe.fail_at(kernel + (kernel == "convolution" ? convolutions_of(probe.executable->report(option)) : ""));
    }
  }
}

class Noise final : public RowSource {
 public:
  explicit Noise(std::uint32_t seed) : seed_(seed) {}

  int width() const override { return kProbePictureSide; }
  int height() const override { return kProbePictureSide; }
  const std::uint8_t* row(int y) override {
    std::ranges::transform(scattered_values(std::ssize(row_), seed_ * kProbePictureSide + y), row_.begin(),
                           [](float value) { return static_cast<std::uint8_t>(127 * value + 128); });
    return row_.data();
  }

 private:
  const std::uint32_t seed_;
  std::array<std::uint8_t, std::size_t{3} * kProbePictureSide> row_{};
};

// Whether each box that is clearly above the threshold is among `others` too.
bool are_among(std::span<const vision::Candidate> boxes, std::span<const vision::Candidate> others, float threshold,
               float tolerance) {
  return std::ranges::all_of(boxes, [&](const vision::Candidate& box) {
    const auto same = std::ranges::find(others, box.prediction, &vision::Candidate::prediction);
    if (same == others.end()) return box.score < threshold + tolerance;
    const float reach = tolerance * (kProbePictureSide + box.x2 - box.x1);
    return std::abs(same->score - box.score) <= tolerance && std::abs(same->x1 - box.x1) <= reach;
  });
}

void check_boxes(const Context& context) {
  constexpr float kUnit = 1.0F / 128;
  const program::Normalisation centred{.scale = {kUnit, kUnit, kUnit}, .offset = {-1, -1, -1}};
  const program::Boundary boundary{centred, program::Boundary::Result::boxes};
  const Probe device(context, probe_detector(), boundary);
  const Probe cpu(Context({.threads = 1}), probe_detector(), boundary);
  cpu.executable->prepare(cpu.executable->smallest());
  const engine::BoxRules rules{.confidence = 0.4F};
  device.executable->prepare(device.executable->smallest());
  const int slots = device.executable->reserve_batch(2);
  for (int slot = 0; slot < slots; ++slot) {
    Noise picture(slot);
    device.executable->run({.part = engine::Run::Part::load, .slot = slot, .picture = &picture});
  }
  device.executable->compute_batch(slots);
  for (int slot = 0; slot < slots; ++slot) {
    constexpr std::size_t kAllPredictions = 256;
    Noise picture(slot);
    vision::CandidateList found(kAllPredictions);
    vision::CandidateList expected(kAllPredictions);
    device.executable->run({.part = engine::Run::Part::finish, .slot = slot, .candidates = &found, .rules = &rules});
    cpu.executable->run({.picture = &picture, .candidates = &expected, .rules = &rules});
    THIMBLE_CHECK(!expected.sorted().empty());
    const float tolerance = tolerance_of(context.precision());
    if (!are_among(found.sorted(), expected.sorted(), rules.confidence, tolerance) ||
        !are_among(expected.sorted(), found.sorted(), rules.confidence, tolerance)) {
      device.fail_at(slot == 0 ? "fitting a picture, or for a head's gate," : "a batch");
    }
  }
}

}  // namespace

void check_engine(const Context& context) {
  check_layers(context, probe_layers());
  check_layers(context, probe_quantised_layers());
  if (context.has_device()) check_boxes(context);
}

}  // namespace thimble::tasks
