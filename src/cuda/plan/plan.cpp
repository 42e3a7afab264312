#include "cuda/plan/plan.h"

#include <algorithm>
#include <set>

#include "base/arithmetic.h"
#include "cuda/device.h"
#include "cuda/plan/stage_kernels.h"
#include "cuda/plan/tasks.h"
#include "program/head_gate.h"

namespace thimble::cuda {
namespace {

constexpr std::size_t kNever = SIZE_MAX;

// The first and the last task that touch some memory.
struct Life {
  void include(std::size_t task) {
    first = std::min(first, task);
    last = task;
  }

  std::size_t first = kNever;
  std::size_t last = 0;
};

class Planner {
 public:
  Planner(Plan& plan, engine::PluginHost& host, TensorCores allowed)
      : plan_(plan),
        program_(plan.plain.program),
        flow_(program_),
        is_on_gpu_(stages_on_gpu(program_, flow_)),
        arithmetic_(program_, host, allowed),
        storage_(program_, flow_, is_on_gpu_, arithmetic_),
        tasks_(order_tasks(program_, flow_, is_on_gpu_, storage_.leaders)),
        builder_(program_, storage_, host) {}

  void run() {
    for (const Stored& stored : storage_.buffers) plan_.buffers.push_back({stored});
    place_on_host();
    std::vector<Life> lives(storage_.buffers.size());
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      for (const int block : blocks_of(tasks_[index])) lives[block].include(index);
    }
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      const std::set<int> blocks = blocks_of(tasks_[index]);
      for (const int block : blocks) {
        if (lives[block].first == index) builder_.place(block);
      }
      add(tasks_[index]);
      builder_.drop_scratch();
      for (const int block : blocks) {
        if (lives[block].last == index) builder_.drop(block);
      }
    }
    for (Plan::Placed& buffer : plan_.buffers) buffer.device_offset = builder_.offset_of(buffer.stored.block);
    plan_.slot_bytes = round_up(std::max(plan_.slot_bytes, builder_.arena_bytes()), Device::kAlignment);
    plan_.kernels = std::move(builder_.kernels);
    plan_.tables = std::move(builder_.tables);
    plan_.weights = std::move(builder_.weights);
  }

 private:
  std::set<int> blocks_of(const Task& task) const {
    std::set<int> blocks;
    if (!task.touches_device()) return blocks;
    for (const int buffer : task.buffers) blocks.insert(storage_.buffers[buffer].block);
    return blocks;
  }

  void place_on_host() {
    std::vector<Life> lives(storage_.buffers.size());
    std::vector<std::set<int>> touched(tasks_.size());
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      for (const int buffer : tasks_[index].buffers) {
        if (!tasks_[index].touches_host() || program_.buffers[buffer].kind == program::Buffer::Kind::input) continue;
        touched[index].insert(buffer);
        lives[buffer].include(index);
      }
    }
    const auto bytes_of = [&](int buffer) {
      return round_up(std::max<std::size_t>(storage_.buffers[buffer].host_bytes, 1), program::Buffer::kAlignment);
    };
    plan::Placement placement;
    for (std::size_t index = 0; index < tasks_.size(); ++index) {
      for (const int buffer : touched[index]) {
        if (lives[buffer].first == index) plan_.buffers[buffer].host_offset = placement.allocate(bytes_of(buffer));
      }
      for (const int buffer : touched[index]) {
        if (lives[buffer].last == index && program_.buffers[buffer].kind != program::Buffer::Kind::output)
          placement.release(plan_.buffers[buffer].host_offset, bytes_of(buffer));
      }
    }
    plan_.host_slot_bytes = placement.extent();
  }

  void add(const Task& task) {
    if (task.kind == Task::Kind::launch) return add_launches(task);
    if (task.kind == Task::Kind::on_host) {
      plan_.actions.push_back({Action::Kind::on_host, task.stages[0]});
      plan_.host_stages.push_back(task.stages[0]);
      describe(task.stages[0], "on the CPU", 0).is_on_host = true;
      return;
    }
    const bool uploads = task.kind == Task::Kind::upload;
    plan_.actions.push_back(
        {uploads ? Action::Kind::upload : Action::Kind::download, static_cast<std::size_t>(task.buffers[0])});
  }

  void add_launches(const Task& task) {
    const program::Stage& first = program_.stages[task.stages[0]];
    if (box_head_of(first) != nullptr) return add_heads(task.stages);
    const std::size_t first_kernel = builder_.kernels.size();
    const std::size_t earlier_weight_bytes = builder_.weights.bytes();
    std::vector<const program::Conv*> layers;
    layers.reserve(task.stages.size());
    for (const std::size_t stage : task.stages) layers.push_back(dense_convolution_of(program_.stages[stage]));
    const std::optional<IntegerSums>& integers = arithmetic_.integer_sums[task.stages[0]];
    const std::string name = layers[0] != nullptr ? add_dense(builder_, layers, arithmetic_.uses_halves, integers)
                                                  : add_stage(builder_, first);
    for (const std::size_t stage : task.stages) {
      const bool leads = stage == task.stages[0];
      engine::LayerReport& layer =
          describe(stage, leads ? name : "merged", leads ? builder_.weights.bytes() - earlier_weight_bytes : 0);
      if (layers[0] != nullptr && arithmetic_.uses_halves) layer.types = "float16";
      if (integers) layer.types = "int8";
    }
    if (const auto* fit = std::get_if<FitPicture>(&builder_.kernels.back())) return take_picture(*fit, *first.output());

    plan_.kernel_origins.resize(builder_.kernels.size(), plan_.plain.origins[task.stages[0]]);
    if (plan_.actions.empty() || plan_.actions.back().kind != Action::Kind::launches)
      plan_.actions.push_back({Action::Kind::launches, first_kernel});
    plan_.actions.back().end = builder_.kernels.size();
    plan_.first_finishing_action = plan_.actions.size();
  }

  void take_picture(const FitPicture& kernel, const conv::View& image) {
    THIMBLE_CHECK(builder_.kernels.size() == 1);
    plan_.picture = {kernel, builder_.arena_bytes()};
    plan_.slot_bytes = builder_.arena_bytes() + std::size_t{3} * image.height * image.width;
    builder_.kernels.clear();
  }

  void add_heads(const std::vector<std::size_t>& stages) {
    Plan::Heads& heads = plan_.heads.emplace(Plan::Heads{stages});
    for (const std::size_t stage : stages) {
      const program::Head& head = *box_head_of(program_.stages[stage]);
      const program::HeadGate gate = program::gate_of(head);
      HeadLevel level{.first_cell = heads.cells.count,
                      .end_cell = heads.cells.count + head.cells().height * head.cells().width,
                      .width = head.cells().width,
                      .gate_branch = static_cast<int>(gate.branch),
                      .first_channel = gate.first_channel,
                      .anchors = head.level.per_cell,
                      .anchor_step = gate.anchor_step,
                      .fields = gate.fields,
                      .has_background = gate.has_background};
      THIMBLE_CHECK(head.branches.size() <= kMostBranches);
      int words = 1;
      for (std::size_t branch = 0; branch < head.branches.size(); ++branch) {
        level.branches[branch] = builder_.view_of(head.branches[branch].input);
        level.channels[branch] = head.channels_of(branch);
        words += level.channels[branch];
      }
      heads.record_words = std::max(heads.record_words, words);
      heads.cells.count = level.end_cell;
      heads.levels.push_back(level);
      describe(stage, "gate", 0);
    }
    heads.cells.levels = builder_.tables.add<HeadLevel>(heads.levels);
    heads.cells.passed =
        static_cast<std::ptrdiff_t>(builder_.take_scratch(sizeof(std::int32_t) * (1 + heads.cells.count)));
    heads.clearing = {.input = {{builder_.tables.add_octets(std::array{0.0F}), Address::Region::tables}},
                      .output = {{heads.cells.passed}}};
  }

  // Adds a part to the report of the original stage.
  engine::LayerReport& describe(std::size_t stage, const std::string& algorithm, std::size_t weight_bytes) {
    engine::LayerReport& layer = plan_.layers[plan_.plain.origins[stage]];
    if (layer.algorithm.find(algorithm) == std::string::npos)
      layer.algorithm += (layer.algorithm.empty() ? "" : ", ") + algorithm;
    layer.rows = layer.band_rows = flow_.stages[stage].rows();
    layer.live_bytes = std::max(layer.live_bytes, builder_.live_bytes());
    layer.weight_bytes += weight_bytes;
    layer.multiply_adds += multiply_adds_of(program_.stages[stage], program_.graph);
    return layer;
  }

  Plan& plan_;
  const program::Program& program_;
  const plan::Dataflow flow_;
  const std::vector<bool> is_on_gpu_;
  const Arithmetic arithmetic_;
  const Storage storage_;
  const std::vector<Task> tasks_;
  Builder builder_;
};

}  // namespace

Plan::Plan(const program::Program& original, engine::PluginHost& host, TensorCores allowed) : plain(original) {
  for (const program::Stage& stage : original.stages)
    layers.push_back({.name = stage.name, .operators = stage.operators, .steps = 1, .types = "float32"});
  Planner(*this, host, allowed).run();
}

}  // namespace thimble::cuda
