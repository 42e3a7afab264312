// What Python holds of a model, and says about it.
#pragma once

#include <span>
#include <string>

#include "inspect/class_names.h"
#include "inspect/preprocessing.h"
#include "model/network.h"
#include "python/binding.h"
#include "tasks/device.h"

namespace thimble::python {

struct Network {
  model::NetworkPtr loaded;
};

struct ModelOptions {
  inspect::Labels labels;
  inspect::PictureOptions picture;
};

// Refuses a budget that cannot work, unless the input size is still to be seen.
template <class Task, class Options>
Task* new_prepared(const Network& network, const tasks::Settings& settings, const Options& options) {
  auto task = std::make_unique<Task>(tasks::open_context(settings), network.loaded, options);
  task->prepare_if_size_is_known();
  return task.release();
}

inline nb::list texts(std::span<const std::string> items) {
  nb::list list;
  for (const std::string& item : items) list.append(text(item));
  return list;
}

inline nb::list labels_of(const inspect::ClassNames& names) {
  nb::list labels;
  for (int index = 0; index < names.listed(); ++index) labels.append(text(names.name(index)));
  return labels;
}

}  // namespace thimble::python
