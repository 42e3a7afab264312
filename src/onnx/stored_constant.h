// Constants whose values stay in a file until they are read. Each gives float16 values as float32.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "graph/constant.h"
#include "onnx/wire.h"
#include "thimble/data_type.h"

namespace thimble::onnx {

using FilePtr = std::shared_ptr<const InputFile>;

// The type that thimble computes in for values stored as `stored`.
constexpr DataType computed_type(DataType stored) { return stored == DataType::float16 ? DataType::float32 : stored; }

// The field of TensorProto that lists values of this type when there is no raw data.
std::uint32_t list_field_of(DataType stored);

// `count` values that lie in the file just as they would in memory.
graph::ConstantPtr make_raw_constant(FilePtr file, std::uint64_t offset, DataType stored, std::size_t count);

// `count` values listed as protobuf numbers in the TensorProto at `tensor`. Reading throws if it has more or fewer.
graph::ConstantPtr make_listed_constant(FilePtr file, ByteRange tensor, DataType stored, std::size_t count);

// A copy in memory, if the constant is small; otherwise the constant itself.
graph::ConstantPtr load_if_small(graph::ConstantPtr constant);

}  // namespace thimble::onnx
