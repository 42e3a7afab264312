#include "cuda/detect/network.h"

#include <algorithm>

#include "cuda/detect/stage_launches.h"
#include "cuda/frames/postprocess.h"
#include "plan/schedule.h"

namespace thimble::cuda {
namespace {

class Walk final : private plan::ScheduleObserver {
 public:
  Walk(Pass& pass, const Network& network, std::size_t workspace_limit)
      : pass_(pass), network_(network), workspace_limit_(workspace_limit) {}

  InputAndBoxes run() {
    std::vector<plan::StagePlan> plans;
    plans.reserve(network_.flow.stages.size());
    for (const plan::Footprint& stage : network_.flow.stages) plans.push_back({.band_rows = stage.rows()});
    plan::Scheduler(network_.flow).simulate(plans, *this);
    select(network_.rules);
    return io_;
  }

 private:
  void allocate(const program::Buffer& /*buffer*/, conv::Rows /*rows*/) override {}

  void step(const plan::Step& step) override {
    const program::Stage& stage = network_.program.stages[step.stage];
    if (const auto* head = std::get_if<program::Head>(&stage.operation)) {
      classes_ = head->classes;
      predictions_ = head->predictions;
      io_.point_values = head->extras.fields.count;
      return levels_.push_back(launch_head(pass_, *head, workspace_limit_));
    }
    pass_.store(*stage.output());
    if (const auto* picture = std::get_if<program::FromPicture>(&stage.operation)) describe_input(*picture);
    launch_image_stage(pass_, stage, workspace_limit_);
  }

  void release(const program::Buffer& buffer, conv::Rows rows) override {
    if (rows.end == buffer.end_row()) pass_.drop(buffer);
  }

  void describe_input(const program::FromPicture& picture) {
    const program::Normalisation& normalisation = picture.normalisation;
    const Image input = pass_.parts_of(picture.output)[0];
    io_.preprocess = {.input = input.data,
                      .width = input.width,
                      .channels = input.channels,
                      .pixel_floats = input.channels,
                      .channel_floats = 1,
                      .is_bgr = normalisation.bgr};
    std::ranges::copy(normalisation.scale, io_.preprocess.scale);
    std::ranges::copy(normalisation.offset, io_.preprocess.offset);
    io_.input_pixels = input.height * input.width;
    io_.input_bytes = round_up<std::size_t>(sizeof(float) * Target(input).size(), Device::kAlignment);
  }

  void select(const engine::BoxRules& rules) {
    std::vector<std::uint8_t> wanted(classes_, rules.classes.empty() ? 1 : 0);
    for (const int index : rules.classes) wanted.at(index) = 1;
    const Selection selection{predictions_,
                              {classes_, rules.confidence, rules.every_class, pass_.table<std::uint8_t>(wanted)},
                              static_cast<int>(rules.most_candidates),
                              static_cast<int>(std::min(rules.nms.max_detections, rules.most_candidates)),
                              rules.nms.iou_threshold,
                              rules.nms.across_classes,
                              io_.point_values};
    if (selection.slots() > kMostSlots) fail("the GPU can rank {} scores, not {}", kMostSlots, selection.slots());
    auto* count = reinterpret_cast<std::int32_t*>(pass_.take(sizeof(std::int32_t)));
    auto* boxes = reinterpret_cast<Box*>(pass_.take(sizeof(Box) * selection.survivor_room()));
    const std::size_t point_bytes = sizeof(float) * io_.point_values * selection.survivor_room();
    auto* points = point_bytes > 0 ? reinterpret_cast<float*>(pass_.take(point_bytes)) : nullptr;
    Launcher& launcher = pass_.device().frames();
    auto* workspace = reinterpret_cast<void*>(pass_.take(postprocess_bytes(launcher, selection)));
    if (!pass_.is_dry())
      postprocess(launcher, selection, levels_.data(), levels_.size(), workspace, boxes, count, points);
    io_.box_count = count;
    io_.boxes = boxes;
    io_.key_points = points;
  }

  Pass& pass_;
  const Network& network_;
  const std::size_t workspace_limit_;
  std::vector<Level> levels_;
  int classes_ = 0;
  int predictions_ = 0;
  InputAndBoxes io_;
};

}  // namespace

InputAndBoxes launch_network(Pass& pass, const Network& network, std::size_t workspace_limit) {
  return Walk(pass, network, workspace_limit).run();
}

}  // namespace thimble::cuda
