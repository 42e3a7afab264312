// Which of a model's classes each category of a data set is. A wrong guess would give a plausible but wrong score, so
// names decide where they can, order only where nothing speaks against it, and anything else is refused.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "inspect/class_names.h"

namespace thimble::tasks {

inline constexpr int kNoClass = -1;

// A class for each of `categories`, or kNoClass for one that is not scored. `is_used` says which have a label.
// `source` names the categories in messages. What is doubtful adds to `warnings`.
std::vector<int> match_classes(const inspect::ClassNames& model, std::span<const std::string> categories,
                               const std::vector<bool>& is_used, const std::string& source,
                               std::vector<std::string>& warnings);

}  // namespace thimble::tasks
