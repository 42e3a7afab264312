// Each write_ function has a read_ twin below it, field for field.
#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_reader.h"
#include "model/packed_format.h"
#include "onnx/schema.h"

namespace thimble::model {
namespace {

using graph::TensorId;

enum class AttributeKind : std::uint8_t { integer = 0, real = 1, text = 2, integers = 3, reals = 4 };

class Writer {
 public:
  std::string bytes;

  template <class T>
  void fixed(T value) {
    bytes.append(reinterpret_cast<const char*>(&value), sizeof value);
  }

  void number(std::uint64_t value) {
    for (; value >= 0x80; value >>= 7) bytes += static_cast<char>(value | 0x80);
    bytes += static_cast<char>(value);
  }

  void text(std::string_view value) {
    number(value.size());
    bytes += value;
  }

  template <class List, class Write>
  void list(const List& items, Write write) {
    number(std::distance(items.begin(), items.end()));
    for (const auto& item : items) write(item);
  }

  template <class List>
  void fixed_list(const List& items) {
    list(items, [&](auto item) { fixed(item); });
  }

  // One more than the id, so that an absent operand is 0.
  void tensor_id(TensorId id) { number(id + 1); }
};

class Reader : public ByteReader {
 public:
  explicit Reader(std::span<const std::byte> bytes)
      : ByteReader(bytes, "the description", std::endian::little, kPackedHeaderBytes) {}

  std::size_t tensor_count = 0;

  std::string string() { return std::string(text(varint())); }

  // Every item takes at least a byte, so a false count cannot reserve much.
  template <class Read>
  auto list(Read read_item) {
    const std::uint64_t count = varint();
    if (count > remaining()) fail("a list at byte {} is longer than the description", file_position());
    std::vector<decltype(read_item())> items;
    items.reserve(std::min<std::uint64_t>(count, 4096));
    while (items.size() < count) items.push_back(read_item());
    return items;
  }

  template <class T>
  std::vector<T> fixed_list() {
    return list([&] { return read<T>(); });
  }

  TensorId operand() {
    const std::uint64_t number = varint();
    if (number > tensor_count) fail("tensor {} does not exist", number - 1);
    return static_cast<TensorId>(number) - 1;
  }

  TensorId tensor_id() {
    const TensorId id = operand();
    if (id == graph::kNone) fail("a tensor is missing at byte {}", file_position());
    return id;
  }

  DataType type() {
    const auto type = static_cast<DataType>(u8());
    if (graph::element_bytes(type) == 0) fail("the element type {} is unknown", static_cast<int>(type));
    return type;
  }
};

void write_tensor(Writer& out, const graph::Tensor& tensor) {
  out.text(tensor.name);
  out.fixed(tensor.type);
  out.fixed_list(tensor.shape);
}

graph::Tensor read_tensor(Reader& in) {
  return {.name = in.string(), .type = in.type(), .shape = graph::Shape(in.fixed_list<std::int64_t>())};
}

void write_attribute(Writer& out, const graph::Attribute& attribute) {
  if (const auto* integer = std::get_if<std::int64_t>(&attribute)) {
    out.fixed(AttributeKind::integer);
    out.fixed(*integer);
  } else if (const auto* real = std::get_if<float>(&attribute)) {
    out.fixed(AttributeKind::real);
    out.fixed(*real);
  } else if (const auto* text = std::get_if<std::string>(&attribute)) {
    out.fixed(AttributeKind::text);
    out.text(*text);
  } else if (const auto* integers = std::get_if<std::vector<std::int64_t>>(&attribute)) {
    out.fixed(AttributeKind::integers);
    out.fixed_list(*integers);
  } else {
    out.fixed(AttributeKind::reals);
    out.fixed_list(std::get<std::vector<float>>(attribute));
  }
}

graph::Attribute read_attribute(Reader& in) {
  switch (static_cast<AttributeKind>(in.u8())) {
    case AttributeKind::integer:
      return in.read<std::int64_t>();
    case AttributeKind::real:
      return in.read<float>();
    case AttributeKind::text:
      return in.string();
    case AttributeKind::integers:
      return in.fixed_list<std::int64_t>();
    case AttributeKind::reals:
      return in.fixed_list<float>();
  }
  fail("the attribute before byte {} is of an unknown kind", in.file_position());
}

void write_node(Writer& out, const graph::Node& node) {
  out.text(node.op);
  out.text(node.name);
  out.list(node.inputs, [&](TensorId id) { out.tensor_id(id); });
  out.list(node.outputs, [&](TensorId id) { out.tensor_id(id); });
  out.list(node.attributes, [&](const auto& attribute) {
    out.text(attribute.first);
    write_attribute(out, attribute.second);
  });
}

graph::Node read_node(Reader& in) {
  const auto operand = [&] { return in.operand(); };
  const auto attribute = [&] { return std::pair{in.string(), read_attribute(in)}; };
  return {in.string(), in.string(), in.list(operand), in.list(operand), in.list(attribute)};
}

void write_port(Writer& out, const graph::Port& port) {
  out.text(port.name);
  out.tensor_id(port.tensor);
  out.fixed(port.declared_type);
}

graph::Port read_port(Reader& in) { return {in.string(), in.tensor_id(), in.type()}; }

void write_block(Writer& out, const StoredBlock& block) {
  const conv::Filters& filters = block.spec.filters;
  out.tensor_id(block.spec.tensor);
  out.fixed(block.spec.layout);
  out.fixed<std::uint8_t>(block.spec.transposed);
  for (const int extent : {filters.outputs, filters.inputs, filters.height, filters.width, filters.groups}) {
    out.number(extent);
  }
  out.fixed(block.offset);
  out.fixed(block.spec.encoding);
}

StoredBlock read_block(Reader& in, std::uint32_t version) {
  const auto extent = [&] { return checked_cast<int>(in.varint()); };
  StoredBlock block;
  block.spec.tensor = in.tensor_id();
  block.spec.layout = static_cast<conv::Layout>(in.u8());
  block.spec.transposed = in.u8() != 0;
  block.spec.filters = {extent(), extent(), extent(), extent(), extent()};
  block.offset = in.u64();
  if (version >= 2) block.spec.encoding = static_cast<conv::Encoding>(in.u8());
  return block;
}

}  // namespace

std::string encode_description(const graph::Graph& graph, std::span<const StoredBlock> blocks, Precision precision) {
  Writer out;
  out.number(onnx::kNewestOpset);
  out.list(graph.tensors, [&](const graph::Tensor& tensor) { write_tensor(out, tensor); });
  out.list(graph.nodes, [&](const graph::Node& node) { write_node(out, node); });
  out.list(graph.inputs, [&](const graph::Port& port) { write_port(out, port); });
  out.list(graph.outputs, [&](const graph::Port& port) { write_port(out, port); });
  out.list(graph.metadata, [&](const auto& entry) {
    out.text(entry.first);
    out.text(entry.second);
  });
  out.list(blocks, [&](const StoredBlock& block) { write_block(out, block); });
  out.fixed(precision);
  return std::move(out.bytes);
}

Description decode_description(std::span<const std::byte> bytes, std::uint32_t version) {
  Reader in(bytes);
  if (const std::uint64_t opset = in.varint(); opset > onnx::kNewestOpset) {
    fail("its operators are those of opset {}, which needs a newer release of thimble", opset);
  }
  Description result;
  result.graph.tensors = in.list([&] { return read_tensor(in); });
  in.tensor_count = result.graph.tensors.size();
  result.graph.nodes = in.list([&] { return read_node(in); });
  result.graph.inputs = in.list([&] { return read_port(in); });
  result.graph.outputs = in.list([&] { return read_port(in); });
  result.graph.metadata = in.list([&] { return std::pair{in.string(), in.string()}; });
  result.blocks = in.list([&] { return read_block(in, version); });
  if (version >= 2) result.precision = static_cast<Precision>(in.u8());
  if (result.precision > Precision::half)
    fail("its precision, number {}, is unknown", static_cast<int>(result.precision));
  if (!in.at_end()) fail("the description has {} bytes too many", in.remaining());
  return result;
}

}  // namespace thimble::model
