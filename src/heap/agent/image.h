// The agent has no writable data and no relocations. It finds everything from its own address.
#pragma once

#include "heap/agent/control.h"

// NOLINTNEXTLINE(bugprone-dynamic-static-initializers): it is written in assembly.
extern "C" [[gnu::visibility("hidden")]] const thimble::heap::agent::ImageHeader thimble_image;

namespace thimble::heap::agent {

inline Control& control() { return *reinterpret_cast<Control*>(thimble_image.control); }

}  // namespace thimble::heap::agent
