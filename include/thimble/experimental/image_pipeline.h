// Runs a graph from graph_builder.h in bands of rows, so that no image in it is ever held whole.
// Everything in thimble::experimental may change from one release to the next.
#pragma once

#include <functional>
#include <memory>
#include <span>
#include <string>

#include "thimble/experimental/graph_builder.h"
#include "thimble/model.h"
#include "thimble/pixels.h"

namespace thimble::experimental {

/// The size of a picture file once it is upright. Only its header is read.
THIMBLE_API Size picture_size(const std::string& path);

/// Takes any number of pictures of the graph's input size. One thread at a time may use an object.
/// Failures throw Error, or BudgetError if the work cannot fit the budget.
class THIMBLE_API ImagePipeline {
 public:
  /// Gets each row of the result from the top, on the calling thread: width * channels floats, channels innermost,
  /// valid during the call. An exception that it throws ends the run.
  using RowHandler = std::function<void(int y, std::span<const float> row)>;

  explicit ImagePipeline(const Image& result, const Resources& resources = {});
  /// A GPU holds each image whole.
  ImagePipeline(const Image& result, const Resources& resources, Device device);
  ImagePipeline(ImagePipeline&&) noexcept;
  ImagePipeline& operator=(ImagePipeline&&) noexcept;
  ~ImagePipeline();

  void run(const PixelView& input, const RowHandler& handler);
  void run(const std::string& input_path, const RowHandler& handler);

  /// Writes a result of 1 or 3 channels as PNG or JPEG, by the path's extension. Samples are rounded and limited to
  /// 0 to 255. The file appears whole or not at all.
  void write(const PixelView& input, const std::string& output_path);
  void write(const std::string& input_path, const std::string& output_path);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace thimble::experimental
