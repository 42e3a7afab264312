// What --device does for detect and plates.
#pragma once

#include <memory>

#include "cli/model_options.h"
#include "pipeline/accelerator.h"
#include "pipeline/object_finder.h"

namespace thimble::cli {

// It must outlive whatever is made from the settings.
using Gpu = std::unique_ptr<pipeline::Accelerator>;

// Gives `settings` an accelerator, which takes over their budget. With DeviceChoice::any, if there is no GPU or it
// cannot run this detector, it changes nothing and returns null; otherwise that throws, now or at the first picture.
Gpu move_to_gpu(DeviceChoice choice, const model::NetworkPtr& network, const pipeline::FinderOptions& options,
                pipeline::Settings& settings);

}  // namespace thimble::cli
