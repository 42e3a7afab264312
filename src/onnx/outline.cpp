#include "onnx/outline.h"

#include <algorithm>

#include "onnx/schema.h"
#include "onnx/wire.h"

namespace thimble::onnx {
namespace {

std::int64_t integer_of(const Message& message, std::uint32_t field) {
  const std::optional<Message> found = message.find(field);
  return found ? found->integer() : 0;
}

void read_port(const Message& value, Outline& outline) {
  Message inner = value;
  for (const std::uint32_t field :
       std::array<std::uint32_t, 3>{ValueField::type, TypeField::tensor, TensorTypeField::shape}) {
    const std::optional<Message> found = inner.find(field);
    if (!found) return;
    inner = found->message();
  }
  std::vector<Dimension> shape;
  while (inner.next()) {
    if (inner.field() != ShapeField::dimension) continue;
    const std::optional<Message> size = inner.message().find(DimensionField::value);
    shape.push_back(size && size->integer() >= 0 ? Dimension(size->integer())
                                                 : Dimension(inner.message().text_of(DimensionField::name)));
  }
  outline.shapes[value.text_of(ValueField::name)] = std::move(shape);
}

void read_location(Message tensor, Outline& outline) {
  while (tensor.next()) {
    if (tensor.field() != TensorField::external_data || tensor.message().text_of(EntryField::key) != "location")
      continue;
    std::string location = tensor.message().text_of(EntryField::value);
    if (std::ranges::count(outline.external_files, location) == 0)
      outline.external_files.push_back(std::move(location));
  }
}

}  // namespace

Outline read_outline(const InputFile& file) {
  FileWindow window(file);
  Message model(window, {0, file.size()});
  Outline outline{.ir_version = integer_of(model, ModelField::ir_version),
                  .domain = model.text_of(ModelField::domain),
                  .model_version = integer_of(model, ModelField::model_version),
                  .description = model.text_of(ModelField::description)};
  Message body = model.find(ModelField::graph).value().message();
  outline.graph_name = body.text_of(GraphField::name);
  while (body.next()) {
    if (body.field() == GraphField::input || body.field() == GraphField::output) read_port(body.message(), outline);
    if (body.field() == GraphField::initializer) read_location(body.message(), outline);
  }
  while (model.next()) {
    if (model.field() != ModelField::opset_import) continue;
    const std::string domain = model.message().text_of(OpsetField::domain);
    if (domain.empty() || domain == "ai.onnx")
      outline.opset = std::max(outline.opset, integer_of(model.message(), OpsetField::version));
  }
  return outline;
}

}  // namespace thimble::onnx
