// The field numbers of onnx.proto that thimble uses.
#pragma once

#include <cstdint>

namespace thimble::onnx {

inline constexpr std::int64_t kNewestOpset = 29;

struct ModelField {
  enum : std::uint32_t {
    ir_version = 1,
    producer_name = 2,
    domain = 4,
    model_version = 5,
    description = 6,
    graph = 7,
    opset_import = 8,
    metadata = 14,
    function = 25,
  };
};

struct OpsetField {
  enum : std::uint32_t { domain = 1, version = 2 };
};

struct EntryField {
  enum : std::uint32_t { key = 1, value = 2 };
};

struct GraphField {
  enum : std::uint32_t { node = 1, name = 2, initializer = 5, input = 11, output = 12, sparse_initializer = 15 };
};

struct FunctionField {
  enum : std::uint32_t {
    name = 1,
    input = 4,
    output = 5,
    node = 7,
    opset_import = 9,
    domain = 10,
    default_attribute = 11,
    overload = 13,
  };
};

struct NodeField {
  enum : std::uint32_t { input = 1, output = 2, name = 3, op_type = 4, attribute = 5, domain = 7, overload = 8 };
};

struct AttributeField {
  enum : std::uint32_t {
    name = 1,
    real = 2,
    integer = 3,
    text = 4,
    tensor = 5,
    graph = 6,
    reals = 7,
    integers = 8,
    texts = 9,
    type = 20,
    reference = 21,
  };
};

struct AttributeType {
  enum : std::int64_t { real = 1, integer = 2, text = 3, reals = 6, integers = 7, texts = 8 };
};

struct TensorField {
  enum : std::uint32_t {
    dims = 1,
    data_type = 2,
    float_data = 4,
    int32_data = 5,
    int64_data = 7,
    name = 8,
    raw_data = 9,
    double_data = 10,
    uint64_data = 11,
    external_data = 13,
    data_location = 14,
  };
};

// ValueInfoProto and the messages nested in it.
struct ValueField {
  enum : std::uint32_t { name = 1, type = 2 };
};

struct TypeField {
  enum : std::uint32_t { tensor = 1 };
};

struct TensorTypeField {
  enum : std::uint32_t { element_type = 1, shape = 2 };
};

struct ShapeField {
  enum : std::uint32_t { dimension = 1 };
};

struct DimensionField {
  enum : std::uint32_t { value = 1, name = 2 };
};

}  // namespace thimble::onnx
