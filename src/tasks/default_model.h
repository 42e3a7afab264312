// The detector that is used when none is named: YOLOX-Nano by Megvii (Apache-2.0), trained on COCO.
#pragma once

#include <string>
#include <string_view>

#include "base/function_ref.h"

namespace thimble::tasks {

using TakeNote = FunctionRef<void(std::string_view)>;

// Its place in the user's cache. The first call downloads it there, and says so. `how` ends the advice to name another.
std::string default_model_path(TakeNote note, std::string_view how = {});

}  // namespace thimble::tasks
