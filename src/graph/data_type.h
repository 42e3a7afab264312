#pragma once

#include <cstddef>
#include <string_view>

#include "graph/shape.h"
#include "thimble/data_type.h"

namespace thimble::graph {

// 0 if `type` is not one of the enumerators.
std::size_t element_bytes(DataType type);

std::string_view type_name(DataType type);

// Throws on overflow.
std::size_t tensor_bytes(DataType type, const Shape& shape);

}  // namespace thimble::graph
