#pragma once

#include "model/network.h"

namespace thimble::python {

// Python's hold on a loaded model.
struct Network {
  model::NetworkPtr loaded;
};

}  // namespace thimble::python
