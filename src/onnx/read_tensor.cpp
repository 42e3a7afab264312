#include "onnx/read_tensor.h"

#include <charconv>

#include "base/error.h"
#include "onnx/schema.h"

namespace thimble::onnx {
namespace {

constexpr std::int64_t kLocationIsExternal = 1;

std::string name_of_missing_type(std::int64_t onnx_type) {
  if (onnx_type == 8) return "string";
  if (onnx_type == 14 || onnx_type == 15) return "complex";
  if (onnx_type == 16) return "bfloat16";
  if (onnx_type >= 17 && onnx_type <= 20) return "float8";
  if (onnx_type == 21) return "uint4";
  if (onnx_type == 22) return "int4";
  if (onnx_type == 23) return "float4";
  return format("number {}", onnx_type);
}

std::uint64_t parse_byte_count(const std::string& text) {
  std::uint64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  if (error != std::errc() || end != text.data() + text.size()) fail("\"{}\" is not a number of bytes", text);
  return count;
}

void check_length(std::uint64_t found_bytes, std::uint64_t needed_bytes) {
  if (found_bytes != needed_bytes) fail("it holds {} bytes, but its shape needs {}", found_bytes, needed_bytes);
}

graph::ConstantPtr locate_external(Message tensor, ModelFiles& files, DataType stored, const graph::Shape& shape) {
  const std::size_t bytes = graph::tensor_bytes(stored, shape);
  std::string location;
  std::uint64_t offset = 0;
  while (tensor.next()) {
    if (tensor.field() != TensorField::external_data) continue;
    const std::string key = tensor.message().text_of(EntryField::key);
    const std::string value = tensor.message().text_of(EntryField::value);
    if (key == "location") location = value;
    if (key == "offset") offset = parse_byte_count(value);
    if (key == "length" && value != "0") check_length(parse_byte_count(value), bytes);
  }
  FilePtr file = files.open_external(location);
  if (offset > file->size() || bytes > file->size() - offset) {
    fail("{} is cut short: it has {} bytes, and {} are needed at offset {}", file->path(), file->size(), bytes, offset);
  }
  return make_raw_constant(std::move(file), offset, stored, shape.element_count());
}

graph::ConstantPtr locate_value(const Message& tensor, ModelFiles& files, DataType stored, const graph::Shape& shape) {
  const std::size_t bytes = graph::tensor_bytes(stored, shape);
  const auto count = static_cast<std::size_t>(shape.element_count());
  const std::optional<Message> location = tensor.find(TensorField::data_location);
  if (location && location->integer() == kLocationIsExternal) return locate_external(tensor, files, stored, shape);

  const std::optional<Message> list = tensor.find(list_field_of(stored));
  if (const auto raw = tensor.find(TensorField::raw_data); raw && (raw->bytes().size() > 0 || !list)) {
    check_length(raw->bytes().size(), bytes);
    return make_raw_constant(files.model(), raw->bytes().begin, stored, count);
  }
  const bool has_fixed_width = stored == DataType::float32 || stored == DataType::float64;
  if (has_fixed_width && list && list->is_delimited() && list->bytes().size() == bytes) {
    return make_raw_constant(files.model(), list->bytes().begin, stored, count);
  }
  if (count > tensor.rest().size()) fail("it holds fewer than the {} values that its shape needs", count);
  return make_listed_constant(files.model(), tensor.rest(), stored, count);
}

graph::Shape read_dimensions(Message tensor) {
  graph::Shape shape;
  while (tensor.next()) {
    if (tensor.field() != TensorField::dims) continue;
    tensor.for_each_number(Encoding::varint,
                           [&](std::uint64_t bits) { shape.push_back(static_cast<std::int64_t>(bits)); });
  }
  return shape;
}

graph::Shape read_declared_shape(Message message) {
  graph::Shape shape;
  while (message.next()) {
    if (message.field() != ShapeField::dimension) continue;
    const std::optional<Message> value = message.message().find(DimensionField::value);
    shape.push_back(value && value->integer() >= 0 ? value->integer() : graph::Shape::kUnknown);
  }
  return shape;
}

}  // namespace

DataType to_data_type(std::int64_t onnx_type) {
  if (!std::in_range<std::uint8_t>(onnx_type) || graph::element_bytes(static_cast<DataType>(onnx_type)) == 0) {
    fail("the element type {} is not supported", name_of_missing_type(onnx_type));
  }
  return static_cast<DataType>(onnx_type);
}

graph::Tensor read_tensor(const Message& tensor, ModelFiles& files) {
  graph::Tensor result{.name = tensor.text_of(TensorField::name)};
  try {
    const std::optional<Message> type = tensor.find(TensorField::data_type);
    const DataType stored = to_data_type(type ? type->integer() : 0);
    result.type = computed_type(stored);
    result.shape = read_dimensions(tensor);
    result.constant = load_if_small(locate_value(tensor, files, stored, result.shape));
  } catch (const Error& error) {
    fail("the tensor \"{}\": {}", result.name, error.what());
  }
  return result;
}

Declaration read_declaration(const Message& value) {
  Declaration declaration;
  try {
    const std::optional<Message> type = value.find(ValueField::type);
    if (!type || type->bytes().size() == 0) return declaration;
    const std::optional<Message> tensor = type->message().find(TypeField::tensor);
    if (!tensor) fail("only tensors are supported, not sequences, maps or optional values");
    const std::optional<Message> element_type = tensor->message().find(TensorTypeField::element_type);
    if (element_type && element_type->integer() != 0) declaration.type = to_data_type(element_type->integer());
    const std::optional<Message> shape = tensor->message().find(TensorTypeField::shape);
    if (shape) declaration.shape = read_declared_shape(shape->message());
  } catch (const Error& error) {
    fail("the input or output \"{}\": {}", value.text_of(ValueField::name), error.what());
  }
  return declaration;
}

}  // namespace thimble::onnx
