#include "inspect/detector.h"

#include <utility>

#include "inspect/input_evidence.h"
#include "inspect/metadata.h"
#include "inspect/resized_detector.h"

namespace thimble::inspect {
namespace {

constexpr int kUsualDetectorSide = 640;

// The user's options, with the description's where the user has said nothing.
PictureOptions combined(PictureOptions own, const PictureOptions& described) {
  if (!own.preset.empty()) return own;
  own.preset = described.preset;
  if (own.fit.empty()) own.fit = described.fit;
  if (own.channels.empty()) own.channels = described.channels;
  if (!own.mean && !own.deviation) {
    own.mean = described.mean;
    own.deviation = described.deviation;
  }
  return own;
}

}  // namespace

DetectorModel inspect_detector(const graph::Graph& graph, const PictureOptions& options, HeadChoice choice,
                               Labels labels) {
  const std::string_view stated = metadata_text(graph, "thimble_head");
  if (!choice && !stated.empty()) choice = parse_head_description(stated, "the model's metadata \"thimble_head\"");

  PictureOptions at_first = options;
  if (has_fixed_picture(graph)) at_first.input_size.reset();
  DetectorModel model{inspect_picture_model(graph, at_first, kUsualDetectorSide, SideInputs::allowed),
                      std::move(choice)};
  model.head = find_head(model.specialised, model.choice);
  const PictureOptions asked = combined(options, model.choice.picture);
  model.preprocessing = overridden(likely_preprocessing(graph, model, model.head.family, asked), asked);
  if (has_fixed_picture(graph) && options.input_size && *options.input_size != model.input.size)
    resize_detector(graph, *options.input_size, model);

  std::vector<std::string> warnings;
  model.names = ClassNames(std::move(labels), graph, model.head.classes, warnings);
  model.names.assume_coco_if_unnamed(model.head.family == Family::detr);
  if (model.head.family >= Family::yunet && model.head.family <= Family::retinaface)
    model.names.name_sole_class("face");
  model.name_warnings = warnings.size();
  model.warnings.insert(model.warnings.begin(), warnings.begin(), warnings.end());
  model.warnings.insert(model.warnings.end(), model.head.warnings.begin(), model.head.warnings.end());
  return model;
}

}  // namespace thimble::inspect
