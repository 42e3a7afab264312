// Which stages the GPU has kernels for. cuda/detect/stage_launches.cpp launches just these.
#include <algorithm>
#include <string>
#include <string_view>

#include "base/error.h"
#include "engine/cuda_plugin.h"
#include "plan/dataflow.h"

namespace thimble::engine {
namespace {

template <class... Kinds>
bool is_one_of(const program::Stage& stage) {
  return (std::holds_alternative<Kinds>(stage.operation) || ...);
}

// YOLOv5's one map, YOLOv8's two and perhaps its key points', or YOLOX's three, with nothing else in them.
bool is_plain_yolo(const program::Head& head) {
  using inspect::BoxCoding;
  using inspect::ScoreCoding;
  const inspect::HeadLevel& level = head.level;
  if (!head.projects || (head.scoring != ScoreCoding::sigmoids && head.scoring != ScoreCoding::objectness))
    return false;
  if (level.extras && (head.coding != BoxCoding::distances || head.branch_of(level.extras) != 2 ||
                       head.channels_of(2) != head.extras.fields.count)) {
    return false;
  }
  if (head.coding == BoxCoding::anchors) {
    return head.branches.size() == 1 && level.objectness.first_channel == inspect::kObjectnessField &&
           level.classes.first_channel == inspect::kFieldsBeforeClasses &&
           level.boxes.anchor_step == inspect::kFieldsBeforeClasses + head.classes;
  }
  const bool has_own_maps = head.branches.size() == (level.objectness || level.extras ? 3 : 2) && level.per_cell == 1 &&
                            head.channels_of(0) == inspect::kBoxFields * head.bins &&
                            head.channels_of(1) == head.classes;
  if (head.coding == BoxCoding::offsets) return has_own_maps && level.objectness && head.channels_of(2) == 1;
  return head.coding == BoxCoding::distances && has_own_maps && !level.objectness && head.cell_offset == 0.5F;
}

bool has_kernels(const program::Stage& stage) {
  using namespace program;
  if (const auto* head = std::get_if<Head>(&stage.operation)) return is_plain_yolo(*head);
  if (!is_one_of<FromPicture, Conv, Pool, Copy, Pad, Resample>(stage)) return false;
  return std::ranges::none_of(*stage.epilogue(),
                              [](const Elementwise& step) { return std::holds_alternative<ApplyGeneral>(step); });
}

bool decodes(const vision::ExtraFields& fields) {
  return fields.count == 0 || fields.kind == vision::ExtraFields::Kind::key_points;
}

// Lowering adds these to serve another stage. They are none of the model's own nodes, so a refusal does not list them.
bool is_glue(const program::Stage& stage) {
  using namespace program;
  return is_one_of<ToWhole, FromWhole, Constant, FindRange, FindMoments>(stage);
}

}  // namespace

void require_cuda_support(const program::Program& program) {
  const plan::Dataflow flow(program);
  // A MatMul or an elementwise node can take a whole tensor as an image of one row, but the GPU stores none.
  std::vector<bool> is_whole(program.buffers.size());
  const auto reads_whole = [&](const plan::Read& read) { return is_whole[program.buffers.index_of(read.first_row)]; };

  std::vector<std::string_view> listed;
  std::string missing;
  const program::Stage* glue = nullptr;
  for (std::size_t index = 0; index < program.stages.size(); ++index) {
    const program::Stage& stage = program.stages[index];
    if (const auto* head = std::get_if<program::Head>(&stage.operation); head && !decodes(head->extras.fields))
      fail("the GPU does not decode masks or rotated boxes; use --device cpu");
    if (has_kernels(stage) && std::ranges::none_of(flow.stages[index].reads, reads_whole)) continue;
    if (const auto* to = std::get_if<program::ToWhole>(&stage.operation)) {
      is_whole[program.buffers.index_of(to->output_row)] = true;
    }
    if (is_glue(stage)) {
      if (glue == nullptr) glue = &stage;
    } else if (std::ranges::count(listed, stage.operators) == 0) {
      listed.push_back(stage.operators);
      missing += format("\n  {}, first at \"{}\"", stage.operators, stage.name);
    }
  }
  if (!missing.empty()) fail("the model has operators that do not run on the GPU; use --device cpu{}", missing);
  if (!program.outputs.empty()) fail("the GPU runs only heads that thimble recognises by itself; use --device cpu");
  // Glue that serves no other stage is there because an image is reshaped.
  if (glue != nullptr) fail("the Reshape of \"{}\" does not run on the GPU; use --device cpu", glue->name);
}

}  // namespace thimble::engine
