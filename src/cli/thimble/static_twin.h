// Starting again as libexec/thimble/thimble-static, for the reasons in budget/static_twin.h.
#pragma once

#include "tasks/context.h"

namespace thimble::cli {

// With a tight budget, the lean program does not return from this, so call it before anything has been read from a pipe
// or written. The twin comes to the same place, and there completes `settings`.
void restart_if_budget_is_tight(tasks::Settings& settings);

// The same for a command that names budgets other than its own, and so must know of the twin in any case.
void restart_or_learn_of_twin(tasks::Settings& settings);

}  // namespace thimble::cli
