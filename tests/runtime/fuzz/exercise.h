#pragma once

#include <cstddef>
#include <span>

namespace thimble::testing {

// Loads the bytes as a model file, gives it input shapes and reads its constants. It may refuse them at any step.
void exercise_model(std::span<const std::byte> bytes);

}  // namespace thimble::testing
