#include "onnx/read_attribute.h"

#include "onnx/schema.h"

namespace thimble::onnx {

std::optional<graph::Attribute> read_attribute(Message attribute) {
  std::optional<graph::Attribute> scalar;
  std::vector<std::int64_t> integers;
  std::vector<float> reals;
  std::string texts;
  std::int64_t type = 0;
  while (attribute.next()) {
    if (attribute.field() == AttributeField::type) type = attribute.integer();
    if (attribute.field() == AttributeField::real) scalar = attribute.real();
    if (attribute.field() == AttributeField::integer) scalar = attribute.integer();
    if (attribute.field() == AttributeField::text) scalar = attribute.text();
    if (attribute.field() == AttributeField::texts) texts += (texts.empty() ? "" : " ") + attribute.text();
    if (attribute.field() == AttributeField::integers) {
      attribute.for_each_number(Encoding::varint,
                                [&](std::uint64_t bits) { integers.push_back(static_cast<std::int64_t>(bits)); });
    }
    if (attribute.field() == AttributeField::reals) {
      attribute.for_each_number(Encoding::fixed32, [&](std::uint64_t bits) {
        reals.push_back(std::bit_cast<float>(static_cast<std::uint32_t>(bits)));
      });
    }
  }
  if (!integers.empty() || type == AttributeType::integers) return integers;
  if (!reals.empty() || type == AttributeType::reals) return reals;
  if (!texts.empty()) return texts;
  if (scalar) return scalar;
  // Writers that follow proto3 leave out a value that is zero or empty.
  if (type == AttributeType::integer) return std::int64_t{0};
  if (type == AttributeType::real) return 0.0F;
  if (type == AttributeType::text) return std::string();
  return std::nullopt;
}

}  // namespace thimble::onnx
