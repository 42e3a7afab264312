#include "cuda/detect/engine.h"

#include <algorithm>
#include <array>

#include "base/byte_size.h"
#include "cuda/detect/detector.h"
#include "engine/cuda_plugin.h"
#include "model/network.h"

namespace thimble::cuda {
namespace {

constexpr std::size_t kSmallestWorkspaceBytes = 64 * kKiB;
constexpr int kWorkspaceLevels = 11;
// Its value, its footprint, and a bias of usual length with its copy in the tables.
constexpr std::size_t kHeapBytesPerStage = 4 * kKiB;

class GpuExecutable final : public engine::Executable {
 public:
  GpuExecutable(Detector& detector, program::Program program, const engine::BoxRules& rules)
      : detector_(detector), network_(std::move(program), rules) {
    for (int level = 0; level < kWorkspaceLevels; ++level) {
      const Layout layout = layout_at(level);
      options_[level] = {.dials = {.band_level = level},
                         .weight_bytes = layout.contents.filter_bytes,
                         .arena_bytes = layout.arena_bytes()};
    }
  }

  ~GpuExecutable() override {
    if (detector_.has_loaded(network_)) detector_.unload();
  }

  const program::Program& program() const override { return network_.program; }
  std::size_t heap_bytes() const override {
    return model::heap_bytes(program().graph) + program().stages.size() * kHeapBytesPerStage;
  }

  plan::Option smallest() const override { return frontier().front(); }

  std::optional<plan::Option> best_within(std::size_t bytes, double /*slack*/) const override {
    std::optional<plan::Option> best;
    for (const plan::Option& option : options_) {
      if (option.bytes() <= bytes) best = option;
    }
    return best;
  }

  plan::Option option_at(plan::Dials dials) const override {
    return options_[std::clamp(dials.band_level, 0, kWorkspaceLevels - 1)];
  }

  std::vector<plan::Option> frontier() const override {
    std::vector<plan::Option> best;
    for (const plan::Option& option : options_) {
      while (!best.empty() && best.back().bytes() >= option.bytes()) best.pop_back();
      best.push_back(option);
    }
    return best;
  }

  engine::PlanReport report(const plan::Option& option) const override {
    const graph::Graph& graph = program().graph;
    return {.target = detector_.device().name(),
            .input_shapes = {graph.tensor(graph.inputs[0].tensor).shape},
            .weight_bytes = option.weight_bytes,
            .arena_bytes = option.arena_bytes};
  }

  void prepare(const plan::Option& option) override {
    detector_.unload();
    detector_.load(network_, layout_at(option.dials.band_level));
  }

  void run(const engine::Run& run) override {
    THIMBLE_CHECK(detector_.has_loaded(network_));
    detector_.run(run);
  }

  // A program with outputs is refused.
  ops::TensorRef output(std::size_t index) const override {
    THIMBLE_CHECK(index < program().outputs.size());
    return {};
  }

 private:
  Layout layout_at(int level) const {
    THIMBLE_CHECK(level >= 0 && level < kWorkspaceLevels);
    return detector_.lay_out(network_, kSmallestWorkspaceBytes << level);
  }

  Detector& detector_;
  Network network_;
  std::array<plan::Option, kWorkspaceLevels> options_;
};

class GpuEngine final : public engine::Engine {
 public:
  GpuEngine(std::unique_ptr<Device> device, engine::PluginHost& host) : detector_(std::move(device), host) {}

  std::string description() const override { return detector_.device().name(); }
  std::optional<std::size_t> free_device_bytes() const override { return detector_.device().free_bytes(); }

  std::unique_ptr<engine::Executable> compile(program::Program program, const engine::BoxRules& rules) override {
    engine::require_cuda_support(program);
    return std::make_unique<GpuExecutable>(detector_, std::move(program), rules);
  }

  void allow_spare_bytes(std::size_t bytes) override { detector_.allow_spare_bytes(bytes); }
  void release() override { detector_.unload(); }
  engine::Usage usage() const override { return detector_.usage(); }

 private:
  Detector detector_;
};

}  // namespace

std::unique_ptr<engine::Engine> make_engine(std::unique_ptr<Device> device, engine::PluginHost& host) {
  return std::make_unique<GpuEngine>(std::move(device), host);
}

}  // namespace thimble::cuda
