// A budget meets the pictures of a batch. One that is too costly is refused alone; a model that fits with none of
// them is refused once, naming a budget that does for all.
#pragma once

#include <cstddef>
#include <functional>

#include "media/picture.h"
#include "media/picture_list.h"
#include "pipeline/picture_runner.h"

namespace thimble::cli {

class PictureBudget {
 public:
  // What the command itself needs for a picture once the network has run.
  using AfterwardsBytes = std::function<std::size_t(const media::Picture&)>;

  explicit PictureBudget(pipeline::PictureRunner& runner, AfterwardsBytes afterwards_bytes = nullptr)
      : runner_(runner), afterwards_bytes_(std::move(afterwards_bytes)) {}

  // Loads the model, so that what is wrong with it is said once rather than for each picture.
  void prepare_for(const media::PictureList& pictures);

  // Throws a BudgetError that says what the picture has to do with it.
  void prepare_for(const media::Picture& picture);

 private:
  struct Group;

  std::size_t afterwards_bytes(const media::Picture& picture) const;
  std::size_t cost(const media::Picture& picture) const;
  std::vector<Group> group_by_input_size(const media::PictureList& pictures) const;
  void require_any_to_fit(const media::PictureList& pictures);

  pipeline::PictureRunner& runner_;
  AfterwardsBytes afterwards_bytes_;
};

}  // namespace thimble::cli
