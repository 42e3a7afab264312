// The detector that is used when none is named: YOLOX-Nano by Megvii (Apache-2.0), trained on COCO.
#pragma once

#include <string>

namespace thimble::cli {

// Its place in the user's cache. The first call downloads it there.
std::string default_model_path();

}  // namespace thimble::cli
