#include "model/packed_model.h"

#include <gtest/gtest.h>
#include <sys/resource.h>

#include <csignal>
#include <cstring>
#include <set>

#include "kernels/kernel_set.h"
#include "model/packed_format.h"
#include "ops/interpreter.h"
#include "passes/simplify.h"
#include "program/narrow_weights.h"
#include "support/corpus.h"
#include "support/errors.h"
#include "support/graph_sketch.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"

namespace thimble::model {
namespace {

using graph::TensorId;
using testing::Integers;
using testing::read_file;

// It has every layout and every kind of attribute. data/version1.thimble was packed from it, so it must not change.
graph::Graph every_layout() {
  testing::GraphSketch sketch;
  const auto weights = [&](const graph::Shape& shape) {
    std::vector<float> values(shape.element_count());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 37 % 101) / 256 - 0.1875F;
    return sketch.constant(DataType::float32, shape, values);
  };
  TensorId x = sketch.input({1, 8, graph::Shape::kUnknown, 6}, DataType::uint8);
  x = sketch.node("Cast", {x}, {{"to", std::int64_t{1}}});
  x = sketch.node("Conv", {x, weights({8, 8, 3, 3}), weights({8})}, {{"pads", Integers{1, 1, 1, 1}}});
  x = sketch.node("Conv", {x, weights({36, 4, 1, 2})}, {{"group", std::int64_t{2}}, {"auto_pad", "VALID"}});
  x = sketch.node("Conv", {sketch.node("LeakyRelu", {x}, {{"alpha", 0.25F}}), weights({36, 1, 3, 3})},
                  {{"group", std::int64_t{36}}});
  x = sketch.node("Reshape", {x, sketch.integers({-1, 36})});
  x = sketch.node("MatMul", {sketch.node("Clip", {x, graph::kNone, sketch.number(50)}), weights({36, 19})});
  x = sketch.node("Gemm", {x, weights({100, 19}), weights({100})}, {{"transB", std::int64_t{1}}});
  sketch.output(sketch.node("Add", {x, weights({12, 100})}));
  sketch.graph.metadata = {{"names", "{0: '车牌'}"}};
  return sketch.graph;
}

// With half precision it has the encodings and layouts that version 2 added. data/version2.thimble was packed from it
// in float16, so it must not change. Its float weights are exact in either 16-bit form.
graph::Graph every_encoding() {
  testing::GraphSketch sketch;
  const auto floats = [&](const graph::Shape& shape) {
    std::vector<float> values(shape.element_count());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i * 37 % 101 + 1) / 256;
    return sketch.constant(DataType::float32, shape, values);
  };
  const auto bytes = [&](DataType type, const graph::Shape& shape) {
    std::vector<std::uint8_t> values(shape.element_count());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<std::uint8_t>(i * 41 + 100);
    return sketch.constant(type, shape, values);
  };
  const testing::Attributes halving{{"strides", Integers{2, 2}}, {"pads", Integers{2, 2, 2, 2}}};
  TensorId x = sketch.node("Cast", {sketch.input({1, 8, 6, 6}, DataType::uint8)}, {{"to", std::int64_t{1}}});
  const TensorId symmetric =
      sketch.node("DequantizeLinear", {bytes(DataType::int8, {3, 8, 1, 3}), floats({3})}, {{"axis", std::int64_t{0}}});
  x = sketch.node("Conv", {sketch.node("Conv", {x, symmetric}), floats({5, 3, 6, 6})}, halving);
  const TensorId offset =
      sketch.node("DequantizeLinear", {bytes(DataType::uint8, {30, 19}), floats({19}), bytes(DataType::uint8, {19})});
  sketch.output(sketch.node("MatMul", {sketch.node("Reshape", {x, sketch.integers({-1, 30})}), offset}));
  passes::simplify(sketch.graph);
  return sketch.graph;
}

std::vector<std::byte> run(const graph::Graph& graph) {
  ops::Value input{DataType::uint8, {1, 8, 6, 6}, std::vector<std::byte>(8 * 6 * 6)};
  for (std::size_t i = 0; i < input.bytes.size(); ++i) input.bytes[i] = static_cast<std::byte>(i * 7);
  return ops::interpret(graph, {input}).front().bytes;
}

int count_winograd_blocks(const LoadedModel& model) {
  return static_cast<int>(std::ranges::count(
      model.weights.blocks, false, [](const StoredBlock& block) { return conv::is_lossless(block.spec.layout); }));
}

// Each stored block must be just what the engine would pack for itself today.
void expect_blocks_as_packed_now(const LoadedModel& model) {
  for (const StoredBlock& block : model.weights.blocks) {
    std::vector<float> expected(program::block_bytes(model.graph, block.spec) / sizeof(float));
    std::vector<float> stored(expected.size());
    program::pack_block(model.graph, block.spec, reinterpret_cast<std::byte*>(expected.data()));
    model.weights.file->read(block.offset, std::as_writable_bytes(std::span(stored)));
    if (conv::is_lossless(block.spec.layout)) {
      EXPECT_TRUE(std::ranges::equal(std::as_bytes(std::span(stored)), std::as_bytes(std::span(expected))))
          << block.offset;
      continue;
    }
    for (std::size_t i = 0; i < stored.size(); ++i) ASSERT_NEAR(stored[i], expected[i], 1e-6) << block.offset;
  }
}

class KillingConstant final : public graph::Constant {
 public:
  std::size_t size_bytes() const override { return 4; }
  void read(std::size_t, std::span<std::byte>) const override { std::raise(SIGKILL); }
};

class PackedModel : public ::testing::Test {
 protected:
  std::string pack(const PackOptions& options = {}) {
    write_packed_model(every_layout(), path_, options);
    return read_file(path_);
  }

  LoadedModel load(const std::string& bytes) { return load_model(folder_.write("changed.thimble", bytes)); }

  // Loads a file whose description has been changed, and whose sizes and checksum agree with the change.
  LoadedModel load_forged(FunctionRef<void(Description&)> change) {
    std::string bytes = pack();
    std::uint32_t length = 0;
    std::memcpy(&length, &bytes[12], sizeof length);
    Description description =
        decode_description(std::as_bytes(std::span(bytes)).subspan(kPackedHeaderBytes, length), kPackedVersion);
    change(description);
    const std::string encoded = encode_description(description.graph, description.blocks, description.precision);
    length = encoded.size();
    std::memcpy(&bytes[12], &length, sizeof length);
    bytes.replace(kPackedHeaderBytes, length, encoded);
    Checksum checksum;
    checksum.add(std::as_bytes(std::span(bytes)).first(bytes.size() - kChecksumBytes));
    const std::uint64_t sum = checksum.value();
    std::memcpy(&bytes[bytes.size() - kChecksumBytes], &sum, sizeof sum);
    return load(bytes);
  }

  void expect_only_the_old_file() {
    EXPECT_EQ(read_file(path_), "old");
    EXPECT_EQ(folder_.list(), std::vector<std::string>{"model.thimble"});
  }

  testing::TemporaryFolder folder_;
  const std::string path_ = folder_.path("model.thimble");
};

TEST_F(PackedModel, KeepsTheGraphAndEveryWeightExactly) {
  const graph::Graph original = every_layout();
  const LoadedModel model = load(pack());
  EXPECT_EQ(run(model.graph), run(original));
  EXPECT_EQ(model.graph.metadata, original.metadata);
  EXPECT_EQ(model.graph.inputs[0].declared_type, DataType::uint8);
  for (TensorId id = 0; id < std::ssize(original.tensors); ++id) {
    if (!original.tensor(id).constant) continue;
    const std::vector<std::byte> whole = original.tensor(id).constant->to_vector<std::byte>();
    const std::size_t skipped = whole.size() / 24 * 8;
    std::vector<std::byte> middle(whole.size() - 2 * skipped);
    model.graph.tensor(id).constant->read(skipped, middle);
    EXPECT_EQ(std::memcmp(middle.data(), &whole[skipped], middle.size()), 0) << id;
  }
  expect_blocks_as_packed_now(model);
}

TEST_F(PackedModel, GivesTheSameBytesWhenPackedAgain) {
  const std::string first = pack();
  write_packed_model(load_model(path_).graph, path_);
  EXPECT_TRUE(read_file(path_) == first);
}

TEST_F(PackedModel, KeepsOptionalWinogradCopiesOnPagesOfTheirOwn) {
  const LoadedModel model = load(pack());
  ASSERT_EQ(count_winograd_blocks(model), 1);
  EXPECT_EQ(model.weights.blocks.back().offset % 65536, 0U);
  EXPECT_EQ(count_winograd_blocks(load(pack({.winograd_copies = false}))), 0);
}

TEST_F(PackedModel, TellsTheFormatsApartByContent) {
  EXPECT_NE(load_model(folder_.write("packed.onnx", pack())).weights.file, nullptr);
  EXPECT_EQ(load(testing::encode_onnx(every_layout())).weights.file, nullptr);
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1\n"), "Git LFS pointer");
}

TEST_F(PackedModel, ReadsVersion1) {
  const LoadedModel model = load_model(testing::source_path("tests/model/data/version1.thimble"));
  EXPECT_EQ(run(model.graph), run(every_layout()));
  EXPECT_EQ(*model.graph.find_metadata("names"), "{0: '车牌'}");
  EXPECT_EQ(count_winograd_blocks(model), 1);
  expect_blocks_as_packed_now(model);
}

// Loaded, each layer must ask for just the block that is stored, or it would not be shared.
std::set<conv::Encoding> expect_every_encoding(const LoadedModel& model) {
  EXPECT_EQ(run(model.graph), run(every_encoding()));
  expect_blocks_as_packed_now(model);
  std::set<conv::Encoding> encodings;
  for (const graph::Node& node : model.graph.nodes) {
    std::optional<program::WeightSpec> spec = program::packed_weights_of(model.graph, node);
    if (!spec) continue;
    encodings.insert(spec->encoding = program::narrowest_encoding(model.graph, *spec, std::nullopt));
    EXPECT_EQ(std::ranges::count(model.weights.blocks, *spec, &StoredBlock::spec), 1);
  }
  return encodings;
}

TEST_F(PackedModel, KeepsWeightsNarrowAndRemembersItsPrecision) {
  using enum conv::Encoding;
  write_packed_model(every_encoding(), path_);
  EXPECT_EQ(expect_every_encoding(load_model(path_)), (std::set{float32, int8, offset_int8}));
  EXPECT_EQ(load_model(path_).weights.precision, Precision::full);

  write_packed_model(load_model(path_).graph, path_, {.precision = Precision::half});
  const conv::Encoding half = kernels::default_set().half_dot != nullptr ? conv::kHalfEncoding : float16;
  EXPECT_EQ(expect_every_encoding(load_model(path_)), (std::set{half, int8, offset_int8}));
  EXPECT_EQ(load_model(path_).weights.precision, Precision::half);
}

TEST_F(PackedModel, RefusesAWeightTooLargeForFloat16) {
  testing::GraphSketch sketch;
  sketch.output(sketch.node("Conv", {sketch.input({1, 2, 4, 4}), sketch.random({2, 2, 1, 1}, 7e4F, 8e4F)}));
  program::WeightSpec spec = program::packed_weights_of(sketch.graph, sketch.graph.nodes[0]).value();
  spec.encoding = conv::Encoding::float16;
  EXPECT_ERROR(WeightStore({}).acquire(sketch.graph, {&spec, 1}), "too large for half precision");
}

TEST_F(PackedModel, ReadsVersion2) {
  using enum conv::Encoding;
  const LoadedModel model = load_model(testing::source_path("tests/model/data/version2.thimble"));
  EXPECT_EQ(expect_every_encoding(model), (std::set{float16, int8, offset_int8}));
  EXPECT_EQ(model.weights.precision, Precision::half);
  EXPECT_EQ(count_winograd_blocks(model), 1);
}

TEST_F(PackedModel, RefusesAFileOfAnyOtherLength) {
  const std::string bytes = pack();
  for (std::size_t size = 1; size < bytes.size(); size += 1 + size / 8) {
    EXPECT_ERROR(load(bytes.substr(0, size)), "is cut short") << size;
  }
  EXPECT_ERROR(load(bytes.substr(0, bytes.size() - 1)), "is cut short");
  EXPECT_ERROR(load(bytes + "\n"), "is damaged");
}

TEST_F(PackedModel, RefusesAFlippedBitAnywhere) {
  const std::string bytes = pack();
  const auto load_flipped = [&](std::size_t at) {
    std::string changed = bytes;
    changed[at] = static_cast<char>(changed[at] ^ (1 << at % 8));
    return load(changed);
  };
  EXPECT_ERROR(load_flipped(3), "its first bytes are wrong");
  EXPECT_ERROR(load_flipped(9), "has format version 514");
  EXPECT_ERROR(load_flipped(12), "checksum");
  EXPECT_ERROR(load_flipped(20), "its header says");
  for (std::size_t at = kPackedHeaderBytes; at < bytes.size(); at += at / 16)
    EXPECT_ERROR(load_flipped(at), "checksum") << at;
  EXPECT_ERROR(load_flipped(bytes.size() - 1), "checksum");
}

TEST_F(PackedModel, TrustsNothingBehindAGoodChecksum) {
  EXPECT_NO_THROW(load_forged([](Description&) {}));
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].offset = ~std::uint64_t{63}; }), "cannot be at offset");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].offset += 4; }), "cannot be at offset");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks.back().offset += 64; }), "cannot be at offset");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.filters.outputs = 9; }), "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.filters.groups = 0; }), "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.layout = conv::Layout::depthwise; }), "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.layout = conv::Layout::winograd4_folded; }),
               "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.encoding = conv::Encoding{5}; }), "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks.back().spec.encoding = conv::Encoding::int8; }),
               "does not suit");
  EXPECT_ERROR(load_forged([](Description& d) { d.precision = Precision{2}; }), "precision");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks[0].spec.tensor = 99; }), "tensor 99 does not exist");
  EXPECT_ERROR(load_forged([](Description& d) { d.blocks.erase(d.blocks.begin()); }), "which nothing defines");
  EXPECT_ERROR(load_forged([](Description& d) { d.graph.nodes[0].inputs = d.graph.nodes[1].outputs; }),
               "depends on itself");
  EXPECT_ERROR(load_forged([](Description& d) { d.graph.nodes[0].op = "Next"; }), "Next needs a newer release");
}

TEST_F(PackedModel, LeavesTheOldFileWhenSpaceRunsOut) {
  EXPECT_ERROR(write_packed_model(every_layout(), "/dev/full"), "No space left on device");
  folder_.write("model.thimble", "old");
  const auto pack_within_limit = [&] {
    const rlimit limit{8192, 8192};
    std::signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &limit);
    _exit(testing::fails_with([&] { pack(); }, "File too large") ? 0 : 1);
  };
  EXPECT_EXIT(pack_within_limit(), ::testing::ExitedWithCode(0), "");
  expect_only_the_old_file();
}

TEST_F(PackedModel, LeavesTheOldFileWhenKilledHalfWay) {
  folder_.write("model.thimble", "old");
  graph::Graph graph = every_layout();
  graph.add({.constant = std::make_shared<KillingConstant>()});
  EXPECT_EXIT(write_packed_model(graph, path_), ::testing::KilledBySignal(SIGKILL), "");
  EXPECT_EQ(read_file(path_), "old");
}

TEST(Checksum, IsXxh64) {
  Checksum checksum;
  EXPECT_EQ(checksum.value(), 0xef46db3751d8e999U);
  checksum.add(std::as_bytes(std::span("abc", 3)));
  EXPECT_EQ(checksum.value(), 0x44bc2cf5ad770999U);
}

}  // namespace
}  // namespace thimble::model
