// A budget meets the pictures of a batch. One that is too costly is refused alone; a model that fits with none of
// them is refused once, naming a budget that does for all.
#pragma once

#include <cstddef>
#include <vector>

#include "media/picture_list.h"
#include "tasks/picture_task.h"

namespace thimble::tasks {

class BatchBudget {
 public:
  // If each picture will be saved with its results drawn, `most_drawn` is the most of those. Otherwise it is 0.
  explicit BatchBudget(PictureTask& task, std::size_t most_drawn = 0) : task_(task), most_drawn_(most_drawn) {}

  // Loads the model, so that what is wrong with it is said once rather than for each picture.
  void prepare_for(const media::PictureList& pictures);

  // For a job that cannot leave a picture out: refuses before any, naming a budget that does for all. Loads nothing.
  void require_all_to_fit(const media::PictureList& pictures);

  // Prepares the task for one picture. The claim is for saving it, and is to be held until that is done.
  [[nodiscard]] budget::Claim admit(const media::Picture& picture);

 private:
  struct Group;

  std::size_t saving_bytes(const media::Picture& picture) const;
  std::vector<Group> group_by_input_size(const media::PictureList& pictures) const;
  void require_any_to_fit(const media::PictureList& pictures);

  PictureTask& task_;
  const std::size_t most_drawn_;
};

}  // namespace thimble::tasks
