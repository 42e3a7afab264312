// The checksum finds accidents. It does not make a file honest, so everything in one is checked as well.
#include <algorithm>
#include <array>

#include "base/arithmetic.h"
#include "base/byte_reader.h"
#include "base/pages.h"
#include "graph/edit.h"
#include "model/packed_constant.h"
#include "model/packed_format.h"
#include "model/packed_model.h"
#include "onnx/foreign_file.h"
#include "onnx/import.h"
#include "onnx/stored_constant.h"
#include "ops/operator.h"
#include "passes/simplify.h"

namespace thimble::model {
namespace {

constexpr std::size_t kChunkBytes = 64 * 1024;
// A mapping takes a whole page, so a smaller plain constant costs less as a private copy.
constexpr std::size_t kLeastMappedBytes = 4096;

bool is_packed(const InputFile& file) {
  std::array<char, kPackedMagic.size()> buffer;
  const std::string_view head(buffer.data(), file.read_some(0, std::as_writable_bytes(std::span(buffer))));
  if (!head.empty() && kPackedMagic.starts_with(head)) return true;
  const bool starts_like_onnx = head.starts_with('\x08');
  if (file.path().ends_with(".thimble") && !starts_like_onnx && onnx::describe_foreign_file(file).empty()) {
    fail("{} is damaged, or is not a packed model: its first bytes are wrong; copy or pack it again", file.path());
  }
  return false;
}

struct Header {
  std::uint32_t version;
  std::size_t description_bytes;
};

Header read_header(const InputFile& file) {
  if (file.size() < kPackedHeaderBytes + kChecksumBytes) {
    fail("{} is cut short: it has only {} bytes; copy or pack it again", file.path(), file.size());
  }
  std::array<std::byte, kPackedHeaderBytes> bytes;
  file.read(0, bytes);
  ByteReader header(bytes, "the header");
  header.skip(kPackedMagic.size());
  const std::uint32_t version = header.u32();
  if (version < 1 || version > kPackedVersion) {
    fail("{} has format version {}, and this release reads 1 to {}; use a newer release, or pack the model again",
         file.path(), version, kPackedVersion);
  }
  const std::uint32_t description_bytes = header.u32();
  if (const std::uint64_t file_bytes = header.u64(); file_bytes != file.size()) {
    fail("{} is {}: it has {} bytes, and its header says {}; copy or pack it again", file.path(),
         file.size() < file_bytes ? "cut short" : "damaged", file.size(), file_bytes);
  }
  return {version, description_bytes};
}

void verify_checksum(const InputFile& file) {
  const std::uint64_t end = file.size() - kChecksumBytes;
  const Pages buffer(kChunkBytes);
  Checksum checksum;
  for (std::uint64_t offset = 0; offset < end; offset += kChunkBytes) {
    const std::span chunk = buffer.bytes().first(std::min<std::uint64_t>(kChunkBytes, end - offset));
    file.read(offset, chunk);
    checksum.add(chunk);
  }
  std::uint64_t stored = 0;
  file.read(end, std::as_writable_bytes(std::span(&stored, 1)));
  if (stored != checksum.value()) {
    fail("{} is damaged: its checksum does not match its contents; copy or pack it again", file.path());
  }
}

Description read_description(const InputFile& file, Header header) {
  const std::size_t bytes = header.description_bytes;
  if (bytes > kMaxDescriptionBytes || bytes > file.size() - kPackedHeaderBytes - kChecksumBytes) {
    fail("the description cannot be {} bytes long", bytes);
  }
  std::vector<std::byte> description(bytes);
  file.read(kPackedHeaderBytes, description);
  return decode_description(description, header.version);
}

bool layout_suits(const program::WeightSpec& spec, const graph::Tensor& tensor) {
  const conv::Filters& filters = spec.filters;
  const conv::Encoding last_encoding =
      spec.layout == conv::Layout::panels ? conv::Encoding::offset_int8 : conv::Encoding::float32;
  if (spec.encoding > last_encoding) return false;
  if (spec.layout == conv::Layout::plain) return tensor.type != DataType::float16;
  if (tensor.type != DataType::float32 || filters.groups < 1 || filters.outputs % filters.groups != 0) return false;
  const graph::Shape extents{filters.outputs, filters.inputs, filters.height, filters.width};
  const std::int64_t count = extents.element_count();
  if (count == 0 || count != tensor.shape.element_count() || !std::in_range<int>(count)) return false;
  if (spec.transposed && filters.taps() != 1) return false;
  if (spec.layout == conv::Layout::depthwise) return filters.groups > 1 && filters.inputs == 1;
  return spec.layout == conv::Layout::panels || conv::has_winograd_layout(filters, spec.layout);
}

// Returns the block's length.
std::size_t check_block(const StoredBlock& block, const graph::Tensor& tensor, const InputFile& file) {
  const program::WeightSpec& spec = block.spec;
  if (!layout_suits(spec, tensor)) fail("the layout of \"{}\" does not suit its type and shape", tensor.name);
  const std::size_t bytes = spec.layout == conv::Layout::plain
                                ? graph::tensor_bytes(tensor.type, tensor.shape)
                                : conv::packed_bytes(spec.filters, spec.layout, spec.encoding);
  const std::uint64_t end = file.size() - kChecksumBytes;
  if (block.offset % kBlockAlignment != 0 || block.offset > end || bytes > end - block.offset) {
    fail("the {} bytes of \"{}\" cannot be at offset {}", bytes, tensor.name, block.offset);
  }
  return bytes;
}

void check_graph(graph::Graph& graph) {
  if (graph.outputs.empty()) fail("the graph has no outputs");
  for (const graph::Port& port : graph.inputs) {
    const graph::Tensor& tensor = graph.tensor(port.tensor);
    const bool has_extents =
        std::ranges::all_of(tensor.shape, [](auto size) { return size >= graph::Shape::kUnknown; });
    if (tensor.type != onnx::computed_type(port.declared_type) || !has_extents) {
      fail("the input \"{}\" has an impossible type or shape", port.name);
    }
  }
  for (const graph::Node& node : graph.nodes) {
    if (!ops::is_supported(node.op)) fail("the operator {} needs a newer release of thimble", node.op);
  }
  graph::sort_nodes(graph);
}

LoadedModel assemble(Description description, const std::shared_ptr<const InputFile>& file) {
  LoadedModel model{std::move(description.graph), {file, {}, description.precision}};
  for (const StoredBlock& block : description.blocks) {
    graph::Tensor& tensor = model.graph.tensor(block.spec.tensor);
    const std::size_t bytes = check_block(block, tensor, *file);
    if (!tensor.constant && conv::is_lossless(block.spec.layout))
      tensor.constant = make_packed_constant(file, tensor, block);
    if (block.spec.layout != conv::Layout::plain || bytes >= kLeastMappedBytes) model.weights.blocks.push_back(block);
  }
  check_graph(model.graph);
  return model;
}

}  // namespace

LoadedModel load_model(const std::string& path) {
  return load_model(std::make_shared<const InputFile>(path, InputFile::Changes::refused));
}

LoadedModel load_model(const std::shared_ptr<const InputFile>& file) {
  if (!is_packed(*file)) {
    LoadedModel model{onnx::import_model(file), {}};
    passes::simplify(model.graph);
    return model;
  }
  const Header header = read_header(*file);
  verify_checksum(*file);
  try {
    return assemble(read_description(*file, header), file);
  } catch (const Error& error) {
    fail("{} is not a packed model that this release can use: {}", file->path(), error.what());
  }
}

}  // namespace thimble::model
