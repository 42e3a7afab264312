// Decoders do not know what their input is called, so whoever does adds that to their errors.
#pragma once

#include <string>

namespace thimble {

// Only within a handler of an Error. Throws it again, with `name` before a message that lacks it.
[[noreturn]] void rethrow_naming(const std::string& name);

}  // namespace thimble
