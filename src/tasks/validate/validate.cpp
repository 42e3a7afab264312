#include "tasks/validate/validate.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/error.h"
#include "base/naming.h"
#include "media/picture_list.h"
#include "tasks/batch_budget.h"
#include "tasks/validate/class_matching.h"
#include "tasks/validate/shape_scorer.h"

namespace thimble::tasks {
namespace {

bool has_shapes(const DetectTask& task) { return task.shapes().kind() != vision::Shapes::Kind::none; }

std::size_t scoring_bytes(const DetectTask& task, std::size_t pictures) {
  const std::size_t tally_bytes = vision::PrecisionTally::memory_bytes(
      pictures * std::min(task.most_detections(), vision::CandidateList::kUsualCapacity));
  return has_shapes(task) ? 2 * tally_bytes + ShapeScorer::kWorkingBytes : tally_bytes;
}

// Scores one detector, picture by picture, on labels whose classes are a list of categories.
class Scorer {
 public:
  Scorer(DetectTask& task, std::size_t pictures)
      : task_(task),
        pictures_(pictures),
        claim_(task.ledger(), "scored boxes", budget::Hold::standing, scoring_bytes(task, pictures)),
        warnings_(task.warnings().begin(), task.warnings().end()) {
    if (has_shapes(task)) shapes_.emplace(task.shapes().kind());
    // From now on the tally grows, and must not be measured as code when the input size changes.
    task.ledger().measure_for_good();
  }

  void match(std::span<const std::string> categories, const std::vector<bool>& is_used, const std::string& source) {
    classes_ = match_classes(task_.names(), categories, is_used, source, warnings_);
    for (std::size_t i = 0; i < classes_.size(); ++i) {
      if (classes_[i] != kNoClass)
        labels_[classes_[i]] = task_.names().are_only_numbers() ? categories[i] : task_.names().name(classes_[i]);
    }
  }

  void add(const media::Picture& picture, std::vector<vision::TrueBox> truth,
           std::span<const vision::TrueShape> shapes) {
    for (vision::TrueBox& each : truth) {
      // A model that chooses its own boxes and has no names does not say how many classes it has.
      if (std::cmp_less(each.class_index, classes_.size())) each.class_index = classes_[each.class_index];
    }
    std::erase_if(truth, [wanted = task_.wanted_classes()](const vision::TrueBox& each) {
      return each.class_index == kNoClass || (!wanted.empty() && !std::ranges::binary_search(wanted, each.class_index));
    });
    const std::span<const Detection> found = task_.find(picture);
    tally_.add_picture(found, truth);
    if (shapes_) shapes_->add(found, task_.shapes(), std::move(truth), shapes);
  }

  Accuracy finish(std::string_view why_no_labels) {
    Accuracy result{.pictures = pictures_, .warnings = std::move(warnings_)};
    for (const vision::ClassPrecision& each : tally_.finish()) {
      const auto label = labels_.find(each.class_index);
      result.classes.push_back({each.class_index,
                                label != labels_.end() ? label->second : task_.names().name(each.class_index),
                                each.instances, each.at_half, each.over_all});
      result.instances += each.instances;
      result.map50 += each.at_half;
      result.map50_95 += each.over_all;
    }
    if (result.classes.empty()) fail("there is nothing to score: {}", why_no_labels);
    result.map50 /= static_cast<double>(result.classes.size());
    result.map50_95 /= static_cast<double>(result.classes.size());
    if (shapes_) result.shapes = shapes_->finish(result.warnings);
    return result;
  }

 private:
  DetectTask& task_;
  const std::size_t pictures_;
  const budget::Claim claim_;
  std::vector<std::string> warnings_;
  std::vector<int> classes_;  // For each category.
  std::map<int, std::string> labels_;
  vision::PrecisionTally tally_;
  std::optional<ShapeScorer> shapes_;
};

void with_picture(const std::string& path, FunctionRef<void(const media::Picture&)> work) {
  try {
    work(media::Picture(path));
  } catch (const Error&) {
    rethrow_naming(path);
  }
}

LabelledPicture in_pixels(LabelledPicture labelled, vision::Size size, bool are_fractions) {
  if (labelled.stated_size && labelled.stated_size != size) {
    fail("it is {} x {} once upright, and its labels are for {} x {}", size.width, size.height,
         labelled.stated_size->width, labelled.stated_size->height);
  }
  const auto width = static_cast<float>(are_fractions ? size.width : 1);
  const auto height = static_cast<float>(are_fractions ? size.height : 1);
  for (vision::TrueBox& each : labelled.truth)
    each.box = {each.box.x1 * width, each.box.y1 * height, each.box.x2 * width, each.box.y2 * height};
  const auto scale = [&](auto& point) {
    point.x *= width;
    point.y *= height;
  };
  for (vision::TrueShape& shape : labelled.shapes) {
    std::ranges::for_each(shape.key_points, scale);
    for (std::vector<Point>& polygon : shape.polygons) std::ranges::for_each(polygon, scale);
  }
  return labelled;
}

media::PictureList list_pictures(std::span<const std::string> sources) {
  media::PictureList pictures;
  for (const std::string& source : sources) {
    if (pictures.add(source, /*is_recursive=*/true) == 0) fail("{} holds no JPEG or PNG pictures", source);
  }
  if (pictures.size() == 0) fail("there are no pictures to read");
  return pictures;
}

}  // namespace

Accuracy validate(const Context& context, const model::NetworkPtr& network, const DetectOptions& options,
                  const std::string& dataset_path, const std::string& images_folder, PictureProgress progress) {
  DetectTask task(context, network, options);
  const Dataset dataset = read_dataset(dataset_path, images_folder, has_shapes(task));
  std::vector<bool> is_used(dataset.categories.size());
  media::PictureList pictures;
  for (const LabelledPicture& picture : dataset.pictures) {
    pictures.add(picture.path, /*is_recursive=*/false);
    for (const vision::TrueBox& each : picture.truth) is_used[each.class_index] = true;
  }
  const std::size_t count = dataset.pictures.size();
  Scorer scorer(task, count);
  scorer.match(dataset.categories, is_used, dataset.name);
  BatchBudget(task).require_all_to_fit(pictures);
  for (std::size_t i = 0; i < count; ++i) {
    progress(i, count);
    with_picture(dataset.pictures[i].path, [&](const media::Picture& picture) {
      LabelledPicture labels = in_pixels(dataset.pictures[i], picture.size(), dataset.boxes_are_fractions);
      scorer.add(picture, std::move(labels.truth), labels.shapes);
    });
  }
  return scorer.finish(format("{} has no labelled object of the model's classes", dataset.name));
}

Accuracy measure_agreement(const Context& context, const model::NetworkPtr& network, const model::NetworkPtr& other,
                           const DetectOptions& options, std::span<const std::string> sources,
                           PictureProgress progress) {
  const media::PictureList pictures = list_pictures(sources);
  DetectTask task(context, network, options);
  DetectOptions labelling = options;
  labelling.confidence = kAgreementConfidence;
  // The scorer leaves the other classes out, and these numbers are the first model's.
  labelling.classes.clear();
  labelling.class_names.clear();
  DetectTask labeller(context.with_precision(Precision::full), other, labelling);

  std::vector<std::string> categories(labeller.names().listed());
  for (std::size_t i = 0; i < categories.size(); ++i) categories[i] = labeller.names().name(static_cast<int>(i));
  Scorer scorer(task, pictures.size());
  if (!categories.empty()) scorer.match(categories, std::vector(categories.size(), true), other->name);
  for (DetectTask* each : {&task, &labeller}) BatchBudget(*each).require_all_to_fit(pictures);
  for (std::size_t i = 0; i < pictures.size(); ++i) {
    progress(i, pictures.size());
    with_picture(pictures.path(i), [&](const media::Picture& picture) {
      std::vector<vision::TrueBox> truth;
      std::vector<vision::TrueShape> shapes;
      for (const Detection& found : labeller.find(picture)) {
        const std::size_t index = truth.size();
        truth.push_back({{found.x1, found.y1, found.x2, found.y2}, found.class_index, false, static_cast<int>(index)});
        if (has_shapes(task)) shapes.push_back(label_of(labeller.shapes(), index));
      }
      scorer.add(picture, std::move(truth), shapes);
    });
  }
  Accuracy result =
      scorer.finish(format("{} finds no object above {} in these pictures", other->name, kAgreementConfidence));
  for (const std::string& warning : labeller.warnings())
    result.warnings.push_back(format("{}: {}", other->name, warning));
  return result;
}

}  // namespace thimble::tasks
