// From a picture to boxes. It is what thimble::Detector, `thimble detect`, Python and the server are made of.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "inspect/detector.h"
#include "tasks/picture_task.h"
#include "thimble/detection.h"
#include "vision/nms.h"
#include "vision/shapes.h"
#include "vision/tiles.h"

namespace thimble::tasks {

struct DetectOptions {
  float confidence = 0.25F;
  vision::NmsOptions nms;
  bool multi_label = false;
  // The classes to report, by number and by name. All if both are empty.
  std::vector<int> classes;
  std::vector<std::string> class_names;
  inspect::Labels labels;
  inspect::HeadChoice head;
  inspect::PictureOptions picture;
  int tile_side = 0;  // If not 0, a larger picture is also looked at in tiles of so many pixels; see vision/tiles.h.
};

// Throws unless both are from 0 to 1.
void require_thresholds(float confidence, float iou);

class DetectTask final : public PictureTask {
 public:
  // Checks the model and the options. Nothing is loaded until it is prepared.
  DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options = {});

  const inspect::Head& head() const { return head_; }
  const inspect::ClassNames& names() const { return names_; }
  // The warnings that are not about class names.
  std::span<const std::string> assumptions() const { return warnings().subspan(name_warnings_); }
  // The classes that it reports, in ascending order. All if empty.
  std::span<const int> wanted_classes() const { return asked_.classes; }
  std::size_t most_detections() const { return asked_.nms.max_detections; }

  // Best first, until the next call. A `confidence` or an `iou` holds for this picture alone. Once the ledger is
  // closed, the room for candidates stays what the options made it.
  std::span<const Detection> find(const PictureSource& source, std::optional<float> confidence = std::nullopt,
                                  std::optional<float> iou = std::nullopt);

  // Of the last picture, until the task is next used.
  const vision::PredictedShapes& shapes() const { return shapes_; }
  double suppression_ns() const { return suppression_ns_; }

 private:
  DetectTask(Context context, const model::NetworkPtr& network, const DetectOptions& options,
             inspect::DetectorModel model);

  void compile(vision::Size target, graph::Graph specialised) override;
  void adopt_head(vision::Size target, graph::Graph specialised, const inspect::Head& head);
  void make_room_for(std::size_t most_candidates);
  // Runs the network once, and leaves the result in `shapes_`.
  std::span<const vision::Candidate> look_at(const PictureSource& source, float confidence, float iou);
  std::span<const vision::Candidate> look_at_tiles(const PictureSource& source, float confidence, float iou);
  void collect(std::span<const vision::Candidate> kept, const PictureSource& whole, const vision::Covered& part,
               const vision::TileGrid& grid);

  const int tile_side_;
  const inspect::HeadChoice choice_;
  const std::size_t name_warnings_;
  const inspect::Head head_;  // At the largest input size.
  const inspect::ClassNames names_;
  const engine::BoxRules asked_;
  // What `asked_` means for a program whose head is banded, and for one whose output is read. Each size has its own
  // head, and at an odd one recognition can fail.
  engine::BoxRules banded_rules_;
  engine::BoxRules layout_rules_;
  std::vector<inspect::OutputLayout> layouts_;  // For each input size that has had one.

  vision::CandidateList candidates_;
  vision::CandidateList from_tiles_;
  int boxes_from_tiles_ = 0;
  std::vector<float> moved_extras_;
  vision::PredictedShapes shapes_;
  std::vector<Detection> detections_;
  budget::Claim boxes_claim_;
  double suppression_ns_ = 0;
};

}  // namespace thimble::tasks
