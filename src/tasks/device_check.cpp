#include "tasks/device_check.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "engine/engine.h"
#include "inspect/dense_head.h"
#include "passes/fold.h"
#include "program/lower.h"
#include "tasks/probe_networks.h"

namespace thimble::tasks {
namespace {

// As a share of a tensor's largest value. Rounding stays under a tenth of either, and one wrong term is above both.
float tolerance_of(Precision precision) { return precision == Precision::half ? 1e-2F : 1e-3F; }

// A network compiled for the device and for the CPU.
struct Pair {
  Pair(const Context& context, graph::Graph graph, const program::Boundary& boundary)
      : network(model::make_network("the device's check", std::move(graph))),
        device(context.place_for(network).engine),
        cpu(Context({.threads = 1}).place_for(network).engine),
        shape(network->graph.tensor(network->graph.inputs[0].tensor).shape) {
    const graph::Graph specialised = passes::specialise(network->graph, {&shape, 1});
    const std::optional<inspect::DenseHead> head = inspect::find_dense_head(specialised);
    const program::Program program = program::lower(specialised, head ? &*head : nullptr, boundary);
    on_device = device->compile(program);
    on_cpu = cpu->compile(program);
    on_cpu->prepare(on_cpu->smallest());
  }

  [[noreturn]] void fail_at(std::string_view kernel) const {
    fail(
        "the {} fails thimble's check: its kernel for {} disagrees with the CPU. Please report this, with the output "
        "of nvidia-smi; until then use the CPU",
        device->description(), kernel);
  }

  const model::NetworkPtr network;
  const std::shared_ptr<engine::Engine> device;
  const std::shared_ptr<engine::Engine> cpu;
  const graph::Shape shape;
  std::unique_ptr<engine::Executable> on_device;
  std::unique_ptr<engine::Executable> on_cpu;
};

bool agree(const ops::TensorRef& found, const ops::TensorRef& expected, float tolerance) {
  const std::span values(static_cast<const float*>(expected.data), expected.shape.element_count());
  const float largest = std::abs(std::ranges::max(values, {}, [](float value) { return std::abs(value); }));
  return std::equal(values.begin(), values.end(), static_cast<const float*>(found.data),
                    [&](float a, float b) { return std::abs(a - b) <= tolerance * largest; });
}

std::string convolutions_of(const engine::PlanReport& plan) {
  const auto first = std::ranges::find(plan.layers, "Conv+Sigmoid+Mul+Add", &engine::LayerReport::operators);
  return first != plan.layers.end() ? format(" ({})", first->algorithm) : "";
}

void check_layers(const Context& context) {
  const Pair pair(context, probe_layers(), {});
  const auto run = [&](engine::Executable& executable, std::uint32_t seed) {
    const std::vector<float> input = scattered_values(pair.shape.element_count(), seed);
    const void* data = input.data();
    executable.run({.tensors = {&data, 1}});
  };
  run(*pair.on_cpu, 1);
  for (int level = 0;; ++level) {
    const plan::Option option = pair.on_device->option_at({.band_level = level});
    if (option.dials.band_level != level) return;
    pair.on_device->prepare(option);
    // The second run is a recording, and must not get by on what the first has left.
    run(*pair.on_device, 2);
    run(*pair.on_device, 1);
    for (std::size_t index = 0; index < pair.network->graph.outputs.size(); ++index) {
      if (agree(pair.on_device->output(index), pair.on_cpu->output(index), tolerance_of(context.precision()))) continue;
      const std::string& kernel = pair.network->graph.outputs[index].name;
      pair.fail_at(kernel + (kernel == "convolution" ? convolutions_of(pair.on_device->report(option)) : ""));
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
  const Pair pair(context, probe_detector(), {centred, program::Boundary::Result::boxes});
  const engine::BoxRules rules{.confidence = 0.4F};
  pair.on_device->prepare(pair.on_device->smallest());
  const int slots = pair.on_device->reserve_batch(2);
  for (int slot = 0; slot < slots; ++slot) {
    Noise picture(slot);
    pair.on_device->run({.part = engine::Run::Part::load, .slot = slot, .picture = &picture});
  }
  pair.on_device->compute_batch(slots);
  for (int slot = 0; slot < slots; ++slot) {
    constexpr std::size_t kAllPredictions = 256;
    Noise picture(slot);
    vision::CandidateList found(kAllPredictions);
    vision::CandidateList expected(kAllPredictions);
    pair.on_device->run({.part = engine::Run::Part::finish, .slot = slot, .candidates = &found, .rules = &rules});
    pair.on_cpu->run({.picture = &picture, .candidates = &expected, .rules = &rules});
    THIMBLE_CHECK(!expected.sorted().empty());
    const float tolerance = tolerance_of(context.precision());
    if (!are_among(found.sorted(), expected.sorted(), rules.confidence, tolerance) ||
        !are_among(expected.sorted(), found.sorted(), rules.confidence, tolerance)) {
      pair.fail_at(slot == 0 ? "fitting a picture, or for a head's gate," : "a batch");
    }
  }
}

}  // namespace

void check_device(const Context& context) {
  THIMBLE_CHECK(context.has_device());
  check_layers(context);
  check_boxes(context);
}

}  // namespace thimble::tasks
