// What this process's patched slots lead to. Code may keep such an address for good, so each entry stays valid, and
// only passes its calls on while nothing is being measured.
#pragma once

#include <cstdint>

#include "heap/agent/control.h"

namespace thimble::heap {

// Says where calls are passed on to. Once, before any slot is patched.
void set_own_definitions(const agent::Control& control);

std::uintptr_t own_entry(agent::Entry entry);

}  // namespace thimble::heap
