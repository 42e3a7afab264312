#include "graph/data_type.h"

#include "base/arithmetic.h"

namespace thimble::graph {
namespace {

struct TypeFacts {
  DataType type;
  std::size_t bytes;
  char name[8];
};

constexpr TypeFacts kTypes[] = {
    {DataType::float32, 4, "float32"}, {DataType::uint8, 1, "uint8"},   {DataType::int8, 1, "int8"},
    {DataType::uint16, 2, "uint16"},   {DataType::int16, 2, "int16"},   {DataType::int32, 4, "int32"},
    {DataType::int64, 8, "int64"},     {DataType::boolean, 1, "bool"},  {DataType::float16, 2, "float16"},
    {DataType::float64, 8, "float64"}, {DataType::uint32, 4, "uint32"}, {DataType::uint64, 8, "uint64"},
};
constexpr TypeFacts kUnknownType{DataType{}, 0, "unknown"};

const TypeFacts& facts_of(DataType type) {
  for (const TypeFacts& facts : kTypes) {
    if (facts.type == type) return facts;
  }
  return kUnknownType;
}

}  // namespace

std::size_t element_bytes(DataType type) { return facts_of(type).bytes; }

std::string_view type_name(DataType type) { return facts_of(type).name; }

std::size_t tensor_bytes(DataType type, const Shape& shape) {
  return checked_multiply(checked_cast<std::size_t>(shape.element_count()), element_bytes(type));
}

}  // namespace thimble::graph
