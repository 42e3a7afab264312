#include "engine/plugin.h"

#include <exception>
#include <utility>

#include "base/error.h"
#include "program/narrow_weights.h"

namespace thimble::engine {
namespace {

class Host final : public PluginHost {
 public:
  explicit Host(MakeCpuStages make_cpu_stages) : make_cpu_stages_(std::move(make_cpu_stages)) {}

  const kernels::KernelSet& kernels() const noexcept override { return kernels_; }

  const std::uint8_t* read_row(RowSource& picture, int y) noexcept override {
    const std::uint8_t* row = nullptr;
    attempt([&] { row = picture.row(y); });
    return row;
  }

  bool read_constant(const graph::Constant& constant, std::span<std::byte> all) noexcept override {
    return attempt([&] { constant.read(0, all); });
  }

  bool read_filter_scales(const graph::Graph& graph, const program::WeightSpec& spec,
                          std::vector<float>& scales) noexcept override {
    return attempt([&] {
      if (conv::is_8_bit(program::narrowest_encoding(graph, spec, std::nullopt)))
        scales = program::weight_scales(graph, spec);
    });
  }

  CpuStages* make_stages(const program::Program& program, std::span<const std::size_t> stages) noexcept override {
    CpuStages* made = nullptr;
    attempt([&] { made = make_cpu_stages_(program, stages).release(); });
    return made;
  }

  bool run_stage(CpuStages& stages, std::size_t stage, const HostTensors& tensors, const Run& run) noexcept override {
    return attempt([&] { stages.run(stage, tensors, run); });
  }

  void note_failure(const char* message) noexcept override {
    attempt([&] { throw Error(message); });
  }

  void throw_if_failed() {
    if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
  }

 private:
  bool attempt(const auto& action) noexcept {
    try {
      action();
      return true;
    } catch (...) {
      if (!failure_) failure_ = std::current_exception();
      return false;
    }
  }

  const MakeCpuStages make_cpu_stages_;
  const kernels::KernelSet& kernels_ = kernels::default_set();
  std::exception_ptr failure_;
};

class PluginExecutable final : public Executable {
 public:
  PluginExecutable(const Plugin& plugin, Host& host, Engine& engine, program::Program&& program)
      : plugin_(plugin), host_(host), inner_(plugin.compile(host, engine, std::move(program))) {
    host_.throw_if_failed();
  }

  const program::Program& program() const override { return inner_->program(); }
  std::size_t heap_bytes() const override { return inner_->heap_bytes(); }
  plan::Option smallest() const override { return inner_->smallest(); }
  std::optional<plan::Option> best_within(std::size_t bytes, double slack) const override {
    return inner_->best_within(bytes, slack);
  }
  plan::Option option_at(plan::Dials dials) const override { return inner_->option_at(dials); }
  std::vector<plan::Option> frontier() const override { return inner_->frontier(); }
  PlanReport report(const plan::Option& option) const override { return inner_->report(option); }
  ops::TensorRef output(std::size_t index) const override { return inner_->output(index); }

  void prepare(const plan::Option& option) override {
    plugin_.prepare(host_, *inner_, option);
    host_.throw_if_failed();
  }

  void run(const Run& run) override {
    plugin_.run(host_, *inner_, run);
    host_.throw_if_failed();
  }

  int reserve_batch(int pictures) override {
    const int room = plugin_.reserve_batch(host_, *inner_, pictures);
    host_.throw_if_failed();
    return room;
  }

  void compute_batch(int pictures) override {
    plugin_.compute_batch(host_, *inner_, pictures);
    host_.throw_if_failed();
  }

  int computed_slots() const override { return inner_->computed_slots(); }

 private:
  const Plugin& plugin_;
  Host& host_;
  const std::unique_ptr<Executable> inner_;
};

class PluginEngine final : public Engine {
 public:
  PluginEngine(const Plugin& plugin, const EngineRequest& request, MakeCpuStages make_cpu_stages)
      : plugin_(plugin), host_(std::move(make_cpu_stages)), inner_(plugin.open(host_, request)) {
    host_.throw_if_failed();
  }

  std::string description() const override { return inner_->description(); }
  std::optional<std::size_t> free_device_bytes() const override { return inner_->free_device_bytes(); }
  void allow_spare_bytes(std::size_t bytes) override { inner_->allow_spare_bytes(bytes); }
  void release() override { inner_->release(); }
  Usage usage() const override { return inner_->usage(); }

  std::unique_ptr<Executable> compile(program::Program program) override {
    return std::make_unique<PluginExecutable>(plugin_, host_, *inner_, std::move(program));
  }

 private:
  const Plugin& plugin_;
  Host host_;
  const std::unique_ptr<Engine> inner_;
};

}  // namespace

std::unique_ptr<Engine> open_engine(const Plugin& plugin, const EngineRequest& request, MakeCpuStages make_cpu_stages) {
  return std::make_unique<PluginEngine>(plugin, request, std::move(make_cpu_stages));
}

}  // namespace thimble::engine
