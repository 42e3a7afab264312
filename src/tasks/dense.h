// From a picture to values for each of its pixels. Rows stream in and out, so neither is ever held whole. It is what
// thimble::DenseModel, `thimble dense` and Python's are made of.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "inspect/dense_model.h"
#include "tasks/picture_task.h"
#include "vision/map_resampler.h"

namespace thimble::tasks {

struct DenseOptions {
  std::string output;  // The name of the graph's output. The first if empty.
  std::string kind;    // One of inspect::kDenseKindNames, for what a PNG shows. If empty, it follows from the graph.
  inspect::PictureOptions picture;
};

class DenseTask final : public PictureTask {
 public:
  // Checks the model and the options. Nothing is loaded until it is prepared.
  DenseTask(Context context, const model::NetworkPtr& network, const DenseOptions& options = {});

  int channels() const { return output_.channels; }
  inspect::DenseKind kind() const { return kind_; }
  // The picture's, or a multiple of it for a model that enlarges.
  vision::Size result_size(vision::Size picture) const;

  // Gives the rows of the result from the top.
  void map(const PictureSource& source, vision::TakeRow take);
  // Writes them atomically, by the path's extension: as they are to `.npy`, or as their kind looks to `.png`.
  void save(const PictureSource& source, const std::string& path);

 private:
  DenseTask(Context context, const model::NetworkPtr& network, const DenseOptions& options, inspect::DenseModel model);

  void compile(vision::Size target, graph::Graph specialised) override;
  std::size_t result_bytes(vision::Size source) const override;
  void save_array(const PictureSource& source, const std::string& path);
  void save_picture(const PictureSource& source, const std::string& path);
  void save_spread_levels(const PictureSource& source, const std::string& path);

  const std::string output_name_;
  const inspect::DenseOutput output_;  // At the largest input size.
  const inspect::DenseKind kind_;
};

}  // namespace thimble::tasks
