// A budget meets the pictures of a batch. One that is too costly is refused alone, and a model that fits with none of
// them is refused once. Either way, the budget that is named does for all, as far as their headers tell.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "media/picture_list.h"
#include "tasks/picture_task.h"

namespace thimble::tasks {

class BatchBudget {
 public:
  // If each picture will be saved with its results drawn, `most_drawn` is the most of those. Otherwise it is 0.
  explicit BatchBudget(PictureTask& task, std::size_t most_drawn = 0) : task_(task), most_drawn_(most_drawn) {}

  // Loads the model, so that what is wrong with it is said once rather than for each picture. It borrows the list.
  void prepare_for(const media::PictureList& pictures);

  // For a job that cannot leave a picture out: refuses before any, naming a budget that does for all. Loads nothing.
  void require_all_to_fit(const media::PictureList& pictures);

  // The budget at which each of them fits, beside what is claimed now.
  std::size_t budget_for_all(const media::PictureList& pictures);

  // Prepares the task for one picture. The claim is for saving it, and is to be held until that is done.
  [[nodiscard]] budget::Claim admit(const media::Picture& picture);

 private:
  struct Group;

  budget::Claim prepare(const media::Picture& picture);
  budget::Claim claim_saving(const media::Picture& picture) const;
  budget::Claim claim_drift(std::size_t input_sizes) const;
  std::size_t saving_bytes(const media::Picture& picture) const;
  std::vector<Group> group_by_input_size(const media::PictureList& pictures) const;
  void require_any_to_fit(const media::PictureList& pictures);

  PictureTask& task_;
  const std::size_t most_drawn_;
  const media::PictureList* pictures_ = nullptr;
  std::optional<std::size_t> budget_for_all_;  // Planning for every size takes time, so it waits for a refusal.
};

}  // namespace thimble::tasks
