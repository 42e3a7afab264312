#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "thimble/export.h"
#include "thimble/model.h"
#include "thimble/model_options.h"
#include "thimble/pixels.h"

namespace thimble {

class Frame;

/// A licence plate, with its box in pixels of the upright picture.
struct Plate {
  std::string text = {};      ///< UTF-8, without separators. Empty if the plate is unread or does not fit the pattern.
  float text_confidence = 0;  ///< From 0 to 1, with O and 0 counted as one character.
  float score = 0;            ///< The detector's, or a part of it if the reader sees no registration there.
  float x1 = 0;
  float y1 = 0;
  float x2 = 0;
  float y2 = 0;
};

struct PlateReaderOptions {
  std::string detector_path = {};  ///< The built-in model if empty.
  std::string reader_path = {};    ///< The built-in model if empty.
  std::string alphabet = {};  ///< For a reader that does not name its own: its symbols in order, with _ as the blank.
  std::string pattern = {};   ///< Such as "@@###@@" or "fr|de"; see docs/plates.md. Anything if empty.
  float confidence = 0.25F;   ///< A plate's score must exceed it.
};

/// Finds licence plates and reads them. The Resources cover both networks. One thread at a time may use an object.
/// Failures throw Error, or BudgetError if the work cannot fit the budget; the reader stays usable after both.
class THIMBLE_API PlateReader {
 public:
  explicit PlateReader(const PlateReaderOptions& options = {}, const Resources& resources = {});
  /// For a detector that does not say all about itself.
  PlateReader(const PlateReaderOptions& options, const Resources& resources, const ModelOptions& about_detector);
  /// The precision holds for both networks.
  PlateReader(const PlateReaderOptions& options, const Resources& resources, const ModelOptions& about_detector,
              Precision precision);
  /// So does the device.
  PlateReader(const PlateReaderOptions& options, const Resources& resources, const ModelOptions& about_detector,
              Precision precision, Device device);
  PlateReader(PlateReader&&) noexcept;
  PlateReader& operator=(PlateReader&&) noexcept;
  ~PlateReader();

  /// The plates, best score first, are valid until the next call.
  std::span<const Plate> read(const PixelView& pixels);
  /// A JPEG, PNG, BMP, TIFF, WebP, HEIC or AVIF, decoded row by row and turned upright.
  std::span<const Plate> read_file(const std::string& path);
  std::span<const Plate> read_encoded(std::span<const std::byte> bytes);
  /// From a Video, with no RGB copy. Vehicles follows plates through many frames.
  std::span<const Plate> read_frame(const Frame& frame);

  /// What had to be assumed about the models, in the command's words. Show them to someone.
  std::span<const std::string> warnings() const;

 private:
  friend class Vehicles;
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
