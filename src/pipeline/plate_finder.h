// From a picture to its plates and their text. It is what thimble::PlateReader and `thimble plates` are made of.
//
// The detector sees a reduced picture, so plates are cut from a second pass over the source at its own size. Both
// networks share one budget and one set of threads.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "base/function_ref.h"
#include "pipeline/object_finder.h"
#include "pipeline/plate_crop_reader.h"
#include "vision/tracker.h"

namespace thimble::pipeline {

struct PlateOptions {
  FinderOptions finder;
  CropReaderOptions reader;
};

class PlateFinder {
 public:
  // Starts a pass over the picture at its own size.
  using OpenRows = FunctionRef<std::unique_ptr<RowSource>()>;

  // Checks both models. Nothing is loaded until it is needed.
  PlateFinder(NetworkPtr detector, const NetworkPtr& reader, const Settings& settings, const PlateOptions& options);

  ObjectFinder& detector() { return detector_; }

  // What the detector's runner must keep_free() for reading, the picture's rows aside.
  std::size_t reading_bytes() const;
  // The same with decoding, and with the `caller_bytes` that the caller needs once the picture has been read.
  std::size_t reading_bytes(const media::Picture& picture, std::size_t caller_bytes);

  // Best first, until the next call.
  std::span<const vision::Sighting> find(const media::Picture& picture, std::size_t caller_bytes = 0);
  std::span<const vision::Sighting> find(const PixelView& pixels);

  // The second half of find(), for detections that the caller got from detector().
  std::span<const vision::Sighting> read(std::span<const Detection> detections, vision::Size size, OpenRows open_rows);

 private:
  const std::size_t most_plates_;
  CropReader reader_;
  ObjectFinder detector_;
  std::vector<vision::Crop> crops_;
  std::vector<vision::Sighting> sightings_;
};

}  // namespace thimble::pipeline
