// What the probe's other hooks need of its state.
#pragma once

#include <cstdint>

#include "heap/core/record_layout.h"

namespace thimble::heap {

void set_record_flag(record::Flag flag);

// Names what the program has mapped in this range. A null `name` takes the name away.
void name_mappings(std::uintptr_t begin, std::uint64_t bytes, const char* name);

// The program may be about to install a seccomp filter, which could kill it for asking the watcher.
void before_sandbox();

// Around a call of exec. Both may run between vfork and exec.
void before_exec();
void after_failed_exec();

}  // namespace thimble::heap
