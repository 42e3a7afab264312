#include "cuda/detect/network.h"

#include <algorithm>
#include <string>

#include "cuda/detect/stage_launches.h"
#include "cuda/frames/postprocess.h"
#include "ops/banded/stage_visitor.h"
#include "plan/schedule.h"

namespace thimble::cuda {
namespace {

const ops::ImageStage* as_image_stage(const ops::Stage& stage) { return dynamic_cast<const ops::ImageStage*>(&stage); }

bool has_kernels(const ops::Stage& stage) {
  const ops::ImageStage* image = as_image_stage(stage);
  if (image == nullptr) return plan::head_formula_of(stage).has_value();
  ops::StageVisitor idle;
  return image->describe(idle) &&
         std::ranges::none_of(image->epilogue().steps(), [](const auto& step) { return step.general.has_value(); });
}

// Lowering adds these around a node that runs on whole tensors. They are none of the model's own.
bool is_glue(const ops::Stage& stage) {
  return stage.operators.starts_with("ToWhole") || stage.operators.starts_with("ToRows") ||
         stage.operators == "Constant" || stage.operators == "Range";
}

class Walk final : private plan::ScheduleObserver, private ops::StageVisitor {
 public:
  Walk(Pass& pass, const program::Program& program, std::size_t workspace_limit)
      : pass_(pass), program_(program), workspace_limit_(workspace_limit) {}

  Ends run(const pipeline::BoxRules& rules) {
    std::vector<plan::Pace> paces;
    paces.reserve(program_.stages.size());
    for (const auto& stage : program_.stages) paces.push_back({.band_rows = stage->rows()});
    plan::Scheduler(program_).simulate(paces, *this);
    select(rules);
    return ends_;
  }

 private:
  void allocate(const program::Buffer& /*buffer*/, conv::Rows /*rows*/) override {}

  void step(const plan::Step& step) override {
    const ops::Stage& stage = *program_.stages[step.stage];
    if (const std::optional<plan::HeadFormula> head = plan::head_formula_of(stage)) {
      classes_ = head->classes;
      predictions_ = head->place.predictions;
      return levels_.push_back(launch_head(pass_, *head, workspace_limit_));
    }
    stage_ = as_image_stage(stage);
    pass_.store(stage_->output());
    stage_->describe(*this);
    launch_stage(pass_, *stage_, workspace_limit_);
  }

  void release(const program::Buffer& buffer, conv::Rows rows) override {
    if (rows.end == buffer.end_row()) pass_.drop(buffer);
  }

  void picture(const program::Normalisation& normalisation) override {
    const Image input = pass_.parts_of(stage_->output())[0];
    ends_.preprocess = {.input = input.data,
                        .width = input.width,
                        .channels = input.channels,
                        .pixel_floats = input.channels,
                        .channel_floats = 1,
                        .is_bgr = normalisation.bgr};
    std::ranges::copy(normalisation.scale, ends_.preprocess.scale);
    std::ranges::copy(normalisation.offset, ends_.preprocess.offset);
    ends_.input_pixels = input.height * input.width;
    ends_.input_bytes = round_up<std::size_t>(sizeof(float) * Target(input).size(), Device::kAlignment);
  }

  void select(const pipeline::BoxRules& rules) {
    std::vector<std::uint8_t> wanted(classes_, rules.classes.empty() ? 1 : 0);
    for (const int index : rules.classes) wanted.at(index) = 1;
    const Selection selection{predictions_,
                              {classes_, rules.confidence, rules.every_class, pass_.table<std::uint8_t>(wanted)},
                              static_cast<int>(rules.most_candidates),
                              static_cast<int>(std::min(rules.nms.max_detections, rules.most_candidates)),
                              rules.nms.iou_threshold,
                              rules.nms.across_classes};
    if (selection.slots() > kMostSlots) fail("the GPU can rank {} scores, not {}", kMostSlots, selection.slots());
    auto* count = reinterpret_cast<std::int32_t*>(pass_.take(sizeof(std::int32_t)));
    auto* boxes = reinterpret_cast<Box*>(pass_.take(sizeof(Box) * selection.survivor_room()));
    Launcher& launcher = pass_.device().frames();
    auto* workspace = reinterpret_cast<void*>(pass_.take(postprocess_bytes(launcher, selection)));
    if (!pass_.is_dry()) postprocess(launcher, selection, levels_.data(), levels_.size(), workspace, boxes, count);
    ends_.box_count = count;
    ends_.boxes = boxes;
  }

  Pass& pass_;
  const program::Program& program_;
  const std::size_t workspace_limit_;
  const ops::ImageStage* stage_ = nullptr;
  std::vector<Level> levels_;
  int classes_ = 0;
  int predictions_ = 0;
  Ends ends_;
};

}  // namespace

void require_supported(const program::Program& program) {
  std::vector<std::string_view> seen;
  std::string missing;
  const ops::Stage* glue = nullptr;
  std::vector<bool> is_whole(program.buffers.size());
  for (const auto& stage : program.stages) {
    const bool is_supported = has_kernels(*stage) && std::ranges::none_of(stage->reads, [&](const ops::Read& read) {
                                return is_whole[program.buffer_at(read.segment.first_row)];
                              });
    if (is_supported) continue;
    if (stage->operators.starts_with("ToWhole")) is_whole[program.buffer_at(stage->writes[0])] = true;
    if (is_glue(*stage)) {
      if (glue == nullptr) glue = stage.get();
    } else if (std::ranges::count(seen, stage->operators) == 0) {
      seen.push_back(stage->operators);
      missing += format("\n  {}, first at \"{}\"", stage->operators, stage->name);
    }
  }
  if (!missing.empty()) fail("the model has operators that do not run on the GPU; use --device cpu{}", missing);
  if (!program.outputs.empty()) fail("the GPU runs only heads that thimble recognises by itself; use --device cpu");
  if (glue != nullptr) fail("the Reshape of \"{}\" does not run on the GPU; use --device cpu", glue->name);
}

Ends launch_network(Pass& pass, const program::Program& program, const pipeline::BoxRules& rules,
                    std::size_t workspace_limit) {
  return Walk(pass, program, workspace_limit).run(rules);
}

}  // namespace thimble::cuda
