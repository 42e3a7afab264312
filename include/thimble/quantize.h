#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "thimble/export.h"
#include "thimble/model_options.h"

namespace thimble {

struct QuantizeOptions {
  int weight_bits = 8;     ///< Or 7, which is faster on x86 CPUs without VNNI.
  int max_pictures = 100;  ///< Of more, this many are taken evenly. At least 2.
  /// Layers are left in float until the agreement reaches this on the pictures that calibrate. With 0, none is.
  /// Unless set, it is 0.93 for a detector and 0.99 for any other model.
  std::optional<double> min_agreement = {};
  int input_width = 0;  ///< The size at which a model with dynamic axes is calibrated. It stays dynamic.
  int input_height = 0;
  int threads = 0;  ///< 0 for the cores allowed.
  /// Called before each picture of each stage. What it throws ends the work, and no file is written.
  std::function<void(std::string_view stage, std::size_t done, std::size_t total)> on_progress = {};
};

/// What quantize() wrote.
struct Quantization {
  /// With the original, from 0 to 1, on the pictures that were kept aside.
  double agreement = 0;
  /// "map50_95", with the original's boxes above 0.25 as the labels; or "cosine", of the two models' outputs.
  std::string measure = {};
  std::size_t calibration_pictures = 0;
  std::size_t check_pictures = 0;  ///< Those kept aside.
  std::size_t integer_layers = 0;
  std::vector<std::string> float_layers = {};  ///< The names of those that hurt, the worst for its cost first.
  double integer_share = 0;                    ///< Of the multiplications in both kinds of layer.
  std::size_t file_bytes = 0;
  std::vector<std::string> warnings = {};  ///< What had to be assumed. Show them to someone.
};

/// Calibrates an ONNX model that takes a picture, and writes it as an 8-bit ONNX file in the QDQ form. `pictures` are
/// picture files, video files and folders of either. Throws Error, and then leaves `output_path` as it was.
THIMBLE_API Quantization quantize(const std::string& model_path, const std::vector<std::string>& pictures,
                                  const std::string& output_path, const QuantizeOptions& options = {},
                                  const ModelOptions& about_model = {});

}  // namespace thimble
