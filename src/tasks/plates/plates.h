// From a picture to its plates and their text. It is what thimble::PlateReader, `thimble plates`, Python and the
// server are made of.
//
// The detector sees a reduced picture, so plates are cut from a second pass over the source at its own size. The two
// networks take turns in one context. The detector does far more work, so it has the first pick of the budget.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/detect.h"
#include "tasks/plates/read_text.h"

namespace thimble::tasks {

struct PlateOptions {
  DetectOptions detect;
  TextOptions text;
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

  DetectTask detect_;
  TextTask text_;
  std::vector<std::string> warnings_;
  std::vector<vision::Crop> crops_;
  std::vector<Sighting> sightings_;
  const budget::Claim crops_claim_;
  double reading_ns_ = 0;
};

}  // namespace thimble::tasks
