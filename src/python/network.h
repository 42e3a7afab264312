#pragma once

#include "pipeline/network.h"

namespace thimble::python {

// Python's hold on a loaded model.
struct Network {
  pipeline::NetworkPtr loaded;
};

}  // namespace thimble::python
