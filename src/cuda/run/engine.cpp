#include "cuda/run/engine.h"

#include <algorithm>

#include "base/byte_size.h"
#include "base/format.h"
#include "cuda/plan/dense.h"
#include "cuda/run/executor.h"
#include "model/network.h"

namespace thimble::cuda {
namespace {

// Its value twice, its kernels, and its share of the tables and of the description of the weights.
constexpr std::size_t kHeapBytesPerStage = 16 * kKiB;

// What an engine holds. The weights outlast an executor, for the next.
struct Residence {
  void release() {
    if (executor) resident_frames += executor->resident_frames();
    executor.reset();
  }

  const std::unique_ptr<Device> device;
  engine::PluginHost& host;
  std::size_t spare_bytes = SIZE_MAX;
  std::size_t resident_frames = 0;  // Of earlier executors.
  std::shared_ptr<const SharedWeights> weights;
  std::optional<Executor> executor;
};

std::optional<std::size_t> tile_of(const plan::Option& option) {
  return option.dials.band_level > 0 ? std::optional<std::size_t>(option.dials.band_level - 1) : std::nullopt;
}

std::string name_of(const TileShape& tile) {
  return format("{}x{}", tile.pixels(), tile.channels()) + (tile.split > 1 ? format("/{}", tile.split) : "");
}

class GpuExecutable final : public engine::Executable {
 public:
  GpuExecutable(Residence& residence, program::Program program, TensorCores allowed)
      : residence_(residence), program_(std::move(program)), plan_(program_, residence.host, allowed) {
    // Weights that another engine has uploaded are then in usage(), and no ledger looks for room for them again.
    if (!residence_.weights) residence_.weights = find_weights(plan_.weights);
  }

  ~GpuExecutable() override {
    if (is_prepared()) residence_.release();
  }

  const program::Program& program() const override { return program_; }
  std::size_t heap_bytes() const override {
    return 2 * model::heap_bytes(program_.graph) + program_.stages.size() * kHeapBytesPerStage;
  }

  plan::Option smallest() const override { return option_at({}); }
  std::vector<plan::Option> frontier() const override { return {smallest()}; }
  std::optional<plan::Option> best_within(std::size_t bytes, double /*slack*/) const override {
    return smallest().bytes() <= bytes ? std::optional(smallest()) : std::nullopt;
  }
  plan::Option option_at(plan::Dials dials) const override {
    return {.dials = {.band_level = std::clamp<int>(dials.band_level, 0, kTileShapes.size())},
            .weight_bytes = plan_.weights.bytes(),
            .arena_bytes = plan_.slot_bytes + plan_.tables.bytes().size()};
  }

  engine::PlanReport report(const plan::Option& option) const override {
    const Device::Traits& traits = residence_.device->traits();
    engine::PlanReport report{.target = traits.name,
                              .layers = plan_.layers,
                              .weight_bytes = option.weight_bytes,
                              .arena_bytes = plan_.slot_bytes,
                              .bookkeeping_bytes = plan_.tables.bytes().size()};
    for (const graph::Port& port : program_.graph.inputs)
      report.input_shapes.push_back(program_.graph.tensor(port.tensor).shape);
    for (std::size_t index = 0; index < plan_.kernels.size(); ++index) {
      const auto* layer = std::get_if<Convolve>(&plan_.kernels[index]);
      if (layer == nullptr) continue;
      const std::size_t tile = tile_of(option).value_or(tile_for(*layer, 1, traits.multiprocessors));
      std::string& algorithm = report.layers[plan_.kernel_origins[index]].algorithm;
      const std::string shape = " " + name_of(kTileShapes[tile]);
      if (algorithm.find(shape) == std::string::npos)
        algorithm.insert(std::min(algorithm.find(','), algorithm.size()), shape);
    }
    return report;
  }

  void prepare(const plan::Option& option) override {
    residence_.release();
    if (residence_.weights && residence_.weights->description != plan_.weights) residence_.weights.reset();
    if (!residence_.weights) residence_.weights = acquire_weights(plan_.weights, residence_.host);
    residence_.executor.emplace(plan_, *residence_.device, residence_.host, residence_.weights->memory.get(),
                                tile_of(option));
  }

  void run(const engine::Run& run) override { executor().run(run); }
  ops::TensorRef output(std::size_t index) const override { return executor().output(index); }
  int reserve_batch(int pictures) override { return executor().reserve_batch(pictures); }
  void compute_batch(int pictures) override { executor().compute_batch(pictures); }
  int computed_slots() const override { return is_prepared() ? executor().computed_slots() : 0; }

 private:
  bool is_prepared() const { return residence_.executor && &residence_.executor->plan() == &plan_; }
  Executor& executor() const {
    THIMBLE_CHECK(is_prepared());
    Executor& prepared = residence_.executor.value();
    prepared.allow_spare_bytes(residence_.spare_bytes);
    return prepared;
  }

  Residence& residence_;
  const program::Program program_;
  const Plan plan_;
};

// The driver says only what is free. The rest, less what is ours, is its context and whatever others hold.
std::size_t context_bytes_of(Device& device) {
  const std::size_t accounted = device.free_bytes() + allocated_bytes();
  return device.traits().bytes_before_start - std::min(device.traits().bytes_before_start, accounted);
}

class GpuEngine final : public engine::Engine {
 public:
  GpuEngine(std::unique_ptr<Device> device, engine::PluginHost& host, Precision precision)
      : allowed_{device->traits().has_tensor_cores, device->traits().has_tensor_cores && precision == Precision::half},
        context_bytes_(context_bytes_of(*device)),
        residence_{std::move(device), host} {}

  std::string description() const override { return residence_.device->traits().name; }
  std::optional<std::size_t> free_device_bytes() const override { return residence_.device->free_bytes(); }

  std::unique_ptr<engine::Executable> compile(program::Program program) override {
    return std::make_unique<GpuExecutable>(residence_, std::move(program), allowed_);
  }

  void allow_spare_bytes(std::size_t bytes) override { residence_.spare_bytes = bytes; }
  void release() override { residence_.release(); }

  engine::Usage usage() const override {
    engine::Usage usage{.weight_bytes = residence_.weights ? residence_.weights->description.bytes() : 0,
                        .resident_frames = residence_.resident_frames,
                        .context_bytes = context_bytes_};
    if (const std::optional<Executor>& executor = residence_.executor) {
      usage.arena_bytes = executor->arena_bytes();
      usage.resident_frames += executor->resident_frames();
      usage.is_recorded = executor->is_recorded();
      usage.device_ns = executor->device_ns();
    }
    return usage;
  }

 private:
  const TensorCores allowed_;
  const std::size_t context_bytes_;
  Residence residence_;
};

}  // namespace

std::unique_ptr<engine::Engine> make_engine(std::unique_ptr<Device> device, engine::PluginHost& host,
                                            Precision precision) {
  return std::make_unique<GpuEngine>(std::move(device), host, precision);
}

}  // namespace thimble::cuda
