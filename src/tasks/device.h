// The choice of device, for the tasks that can use a GPU. It is apart from context.h because only the programs that
// call open_context() carry the code that loads the plug-in.
#pragma once

#include "tasks/detect.h"

namespace thimble::tasks {

enum class DeviceChoice { cpu, cuda, any };

// Only the CPU has half precision, and a budget that bounds the whole process, so with either `any` stays there.
inline bool tries_gpu(DeviceChoice choice, const Settings& settings) {
  return choice == DeviceChoice::cuda ||
         (choice == DeviceChoice::any && settings.budget_bytes == 0 && settings.precision == Precision::full);
}

// A context in which `detector` runs where `choice` says. With DeviceChoice::any, it is the CPU's if there is no GPU
// or that cannot run this detector. With DeviceChoice::cuda that throws, now or at the first picture.
Context open_context(const Settings& settings, DeviceChoice choice, const model::NetworkPtr& detector,
                     const DetectOptions& options);

}  // namespace thimble::tasks
