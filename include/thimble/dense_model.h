#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "thimble/export.h"
#include "thimble/model.h"
#include "thimble/model_options.h"
#include "thimble/pixels.h"

namespace thimble {

struct DenseOptions {
  std::string output = {};  ///< The name of the model's output. The first if empty.
  std::string kind = {};  ///< What a PNG shows: "classes", "levels" or "picture". If empty, what the output looks like.
  int input_width = 0;    ///< As in DetectorOptions.
  int input_height = 0;
};

/// One row of a result, with its channels innermost. It is valid only during the call that gets it.
struct DenseRow {
  int y = 0;
  int width = 0;
  int height = 0;
  int channels = 0;
  std::span<const float> values = {};
};

/// Runs a model that gives values for every pixel: semantic segmentation, depth, edges or another picture. The result
/// has the upright picture's size, or a multiple of it if the model enlarges, and is never held whole.
/// One thread at a time may use an object. Failures throw Error or BudgetError, and it stays usable after both.
class THIMBLE_API DenseModel {
 public:
  using TakeRow = std::function<void(const DenseRow&)>;

  explicit DenseModel(const Model& model, const DenseOptions& options = {}, const ModelOptions& about_model = {});
  DenseModel(DenseModel&&) noexcept;
  DenseModel& operator=(DenseModel&&) noexcept;
  ~DenseModel();

  /// Gives the rows from the top. What `take` throws ends the run.
  void map(const PixelView& pixels, const TakeRow& take);
  void map_file(const std::string& picture_path, const TakeRow& take);
  /// Writes the result atomically, to a path that ends in .png or .npy.
  void save(const PixelView& pixels, const std::string& path);
  void save_file(const std::string& picture_path, const std::string& path);

  /// What had to be assumed about the model. Show them to someone.
  std::span<const std::string> warnings() const;

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble
