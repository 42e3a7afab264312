// From a picture to its plates and their text. It is what thimble::PlateReader, `thimble plates`, Python and the
// server are made of.
//
// The detector sees a reduced picture, so plates are cut from a second pass over the source at its own size, and
// straightened. The reader sees each far larger, and so has the last word on two things, if the models allow it:
//
// - Where the plate is. If the reader finds its corners elsewhere, it is straightened by those and read again.
// - Whether it is a plate. A box in which the reader sees no registration keeps only a part of its score.
//
// The two networks take turns in one context. The detector does far more work, so it has the first pick of the budget.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/detect.h"
#include "tasks/plates/cutter.h"
#include "tasks/plates/read_text.h"

namespace thimble::tasks {

struct PlateOptions {
  DetectOptions detect;
  TextOptions text;
  // Raises the detector's `unread_weight`, for a caller that has other evidence against false boxes.
  float least_unread_weight = 0;
};

struct PlateNetworks {
  model::NetworkPtr detector;
  model::NetworkPtr reader;
};

// Each that is not named is the built-in one.
PlateNetworks load_plate_networks(const std::optional<std::string>& detector, const std::optional<std::string>& reader);

class PlateTask {
 public:
  // Checks both models. Nothing is loaded until it is prepared.
  PlateTask(const Context& context, const PlateNetworks& networks, const PlateOptions& options = {});

  // Preparing it prepares for the whole of find().
  DetectTask& detect_task() { return detect_; }
  TextTask& text_task() { return text_; }
  std::span<const std::string> warnings() const { return warnings_; }

  // Best first, until the next call. A `confidence` holds for this picture alone.
  std::span<const Sighting> find(const PictureSource& source, std::optional<float> confidence = std::nullopt);

  // Of the last picture: cutting its plates out and reading them.
  double reading_ns() const { return reading_ns_; }

 private:
  void list_sightings(std::span<const Detection> detections);
  void read(std::size_t in_pass, vision::Size picture, Sighting& sighting);
  void keep_best(float least_score);

  const float least_score_;
  const std::size_t most_plates_;
  const float unread_weight_;
  DetectTask detect_;
  TextTask text_;
  std::vector<std::string> warnings_;
  PlateCutter cutter_;
  std::vector<Sighting> sightings_;
  std::vector<PlateOutline> outlines_;  // Of each sighting.
  const budget::Claim crops_claim_;
  double reading_ns_ = 0;
};

}  // namespace thimble::tasks
