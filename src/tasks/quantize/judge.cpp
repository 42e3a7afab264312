#include "tasks/quantize/judge.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "tasks/quantize/probe.h"
#include "tasks/validate/validate.h"

namespace thimble::tasks::quantizer {
namespace {

DetectOptions options_at(const Subject& subject, float confidence) {
  DetectOptions options = subject.detector.value();
  options.confidence = confidence;
  options.nms.iou_threshold = kValidationIou;
  return options;
}

// In pixels of the original picture, and so cut to its edges.
std::vector<Detection> find(DetectTask& task, const Sample& sample) {
  const vision::Letterbox& box = sample.box;
  std::vector<Detection> found;
  for (const Detection& each : task.find(sample.view())) {
    found.push_back({each.class_index, each.score, box.source_x(each.x1), box.source_y(each.y1), box.source_x(each.x2),
                     box.source_y(each.y2)});
  }
  return found;
}

// An output whose size depends on the picture may have another in each network, and then nothing in common.
double cosine_of(std::span<const float> a, std::span<const float> b) {
  if (a.size() != b.size()) return 0;
  double aa = 0;
  double ab = 0;
  double bb = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    aa += double{a[i]} * a[i];
    ab += double{a[i]} * b[i];
    bb += double{b[i]} * b[i];
  }
  if (aa == 0 || bb == 0) return aa == bb ? 1 : 0;
  return std::clamp(ab / std::sqrt(aa * bb), 0.0, 1.0);
}

}  // namespace

Judge::Judge(const Workshop& shop, std::span<const Sample> samples, std::string_view stage)
    : shop_(shop), samples_(samples), stage_(stage) {
  if (!shop.subject.detector) return;
  DetectTask task(shop.context, shop.subject.network, options_at(shop.subject, kAgreementConfidence));
  Stage labelling(shop.progress, stage, samples.size());
  for (const Sample& sample : samples) {
    labelling.step();
    labels_.emplace_back();
    for (const Detection& found : find(task, sample))
      labels_.back().push_back({{found.x1, found.y1, found.x2, found.y2}, found.class_index});
  }
  if (std::ranges::all_of(labels_, [](const auto& boxes) { return boxes.empty(); })) labels_.clear();
}

double Judge::agreement(const model::NetworkPtr& network) const {
  return compares_boxes() ? box_agreement(network) : cosine(network);
}

double Judge::box_agreement(const model::NetworkPtr& network) const {
  DetectTask task(shop_.context, network, options_at(shop_.subject, kValidationConfidence));
  vision::PrecisionTally tally;
  Stage stage(shop_.progress, stage_, samples_.size());
  for (std::size_t i = 0; i < samples_.size(); ++i) {
    stage.step();
    tally.add_picture(find(task, samples_[i]), labels_[i]);
  }
  const std::vector<vision::ClassPrecision> classes = tally.finish();
  double sum = 0;
  for (const vision::ClassPrecision& each : classes) sum += each.over_all;
  return sum / static_cast<double>(classes.size());
}

double Judge::cosine(const model::NetworkPtr& network) const {
  Probe original(shop_.context, shop_.subject, shop_.subject.network);
  Probe other(shop_.context, shop_.subject, network);
  const std::vector<graph::Port>& outputs = shop_.subject.shapes().outputs;
  const auto is_float = [&](const graph::Port& port) {
    return shop_.subject.shapes().tensor(port.tensor).type == DataType::float32;
  };
  if (std::ranges::none_of(outputs, is_float))
    fail("the model has no float output, so there is no telling what quantising does to it");
  std::vector<double> sums(outputs.size());
  Stage stage(shop_.progress, stage_, samples_.size());
  for (const Sample& sample : samples_) {
    stage.step();
    original.look_at(sample);
    other.look_at(sample);
    for (std::size_t i = 0; i < sums.size(); ++i) {
      sums[i] += cosine_of(original.values(i), other.values(i));
      if (std::isnan(sums[i])) {
        fail("on {} the model makes NaN or infinity in \"{}\"; check its weights and the preprocessing", sample.name,
             outputs[i].name);
      }
    }
  }
  return std::ranges::min(sums) / static_cast<double>(samples_.size());
}

}  // namespace thimble::tasks::quantizer
