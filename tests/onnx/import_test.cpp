#include "onnx/import.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <protozero/pbf_writer.hpp>

#include "base/float16.h"
#include "onnx/schema.h"
#include "support/errors.h"
#include "support/graph_sketch.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"

namespace thimble::onnx {
namespace {

using namespace std::string_literals;
using graph::TensorId;
using protozero::pbf_writer;
using testing::GraphSketch;
using testing::Integers;
using testing::operators_of;

TEST(Float16, WidensKnownValues) {
  EXPECT_EQ(float16_to_float(0x3c00), 1.0F);
  EXPECT_EQ(float16_to_float(0xc100), -2.5F);
  EXPECT_EQ(float16_to_float(0x7bff), 65504.0F);
  EXPECT_EQ(float16_to_float(0x0001), 0x1p-24F);
  EXPECT_EQ(float16_to_float(0xfc00), -INFINITY);
  EXPECT_TRUE(std::isnan(float16_to_float(0x7e00)));
  EXPECT_TRUE(std::signbit(float16_to_float(0x8000)));
}

TEST(Float16, WidensEveryFiniteValueExactly) {
  for (std::uint16_t bits = 0; bits < 0x7c00; ++bits) {
    const int exponent = bits >> 10;
    const int significand = (bits & 0x3ff) + (exponent > 0 ? 0x400 : 0);
    const float value = std::ldexp(static_cast<float>(significand), std::max(exponent, 1) - 25);
    ASSERT_EQ(float16_to_float(bits), value);
    ASSERT_EQ(float16_to_float(bits | 0x8000), -value);
  }
}

class Import : public ::testing::Test {
 protected:
  graph::Graph load(const std::string& bytes) { return import_model(folder_.write("model/net.onnx", bytes)); }
  graph::Graph load(const GraphSketch& sketch, int opset = 21) {
    return load(testing::encode_onnx(sketch.graph, opset));
  }

  static GraphSketch convolution() {
    GraphSketch sketch;
    const TensorId x = sketch.input({graph::Shape::kUnknown, 3, 8, 8});
    const TensorId y =
        sketch.node("Conv", {x, sketch.random({4, 3, 3, 3}), sketch.random({4})}, {{"pads", Integers{1, 1, 1, 1}}});
    sketch.output(sketch.node("LeakyRelu", {y}, {{"alpha", 0.25F}}));
    sketch.graph.metadata = {{"names", "{0: '车牌'}"}};
    return sketch;
  }

  // A model whose output is the float constant "w" of `count` values. `store` adds the fields that hold them.
  static std::string model_of_one_constant(std::int64_t count, FunctionRef<void(pbf_writer&)> store) {
    std::string bytes;
    pbf_writer model(bytes);
    model.add_int64(ModelField::ir_version, 8);
    pbf_writer(model, ModelField::opset_import).add_int64(OpsetField::version, 17);
    {
      pbf_writer body(model, ModelField::graph);
      pbf_writer(body, GraphField::output).add_string(ValueField::name, "w");
      pbf_writer tensor(body, GraphField::initializer);
      tensor.add_string(TensorField::name, "w");
      tensor.add_int64(TensorField::dims, count);
      tensor.add_int32(TensorField::data_type, 1);
      store(tensor);
    }
    return bytes;
  }

  static std::string model_with_external_data(const std::string& location, const std::string& offset = "4") {
    return model_of_one_constant(2, [&](pbf_writer& tensor) {
      tensor.add_int32(TensorField::data_location, 1);
      for (const auto& [key, value] : {std::pair("location", location), std::pair("offset", offset)}) {
        pbf_writer entry(tensor, TensorField::external_data);
        entry.add_string(EntryField::key, key);
        entry.add_string(EntryField::value, value);
      }
    });
  }

  static std::vector<float> output_values(const graph::Graph& graph) {
    return graph.tensor(graph.outputs[0].tensor).constant->to_vector<float>();
  }

  const std::string data_ = "skip\0\0\x80\x3f\0\0\0\x40"s;
  testing::TemporaryFolder folder_;
};

TEST_F(Import, KeepsStructureAndMetadata) {
  const graph::Graph graph = load(convolution());
  EXPECT_EQ(operators_of(graph), "Conv LeakyRelu");
  EXPECT_EQ(graph.tensor(graph.inputs[0].tensor).shape.to_string(), "?x3x8x8");
  EXPECT_EQ(graph.outputs[0].name, "output0");
  EXPECT_EQ(graph.nodes[0].integers("pads").size(), 4U);
  EXPECT_EQ(graph.nodes[1].real("alpha", 0), 0.25F);
  EXPECT_EQ(*graph.find_metadata("names"), "{0: '车牌'}");
}

TEST_F(Import, LeavesWeightsInTheFileEvenIfItIsRemoved) {
  const GraphSketch sketch = convolution();
  const graph::Graph graph = load(sketch);
  ASSERT_EQ(unlink(folder_.path("model/net.onnx").c_str()), 0);
  const graph::Constant& weights = *graph.tensor(graph.nodes[0].inputs[1]).constant;
  EXPECT_EQ(weights.data(), nullptr);
  EXPECT_EQ(weights.to_vector<float>(),
            sketch.graph.tensor(sketch.graph.nodes[0].inputs[1]).constant->to_vector<float>());
  EXPECT_NE(graph.tensor(graph.nodes[0].inputs[2]).constant->data(), nullptr);
}

TEST_F(Import, ReadsPartsOfFloat16WeightsAsFloat32) {
  std::vector<std::uint16_t> halves(300);
  std::iota(halves.begin(), halves.end(), 0x6400);  // 1024, from where halves count in ones.
  GraphSketch sketch;
  const TensorId x = sketch.input({300}, DataType::float16);
  sketch.output(sketch.node("Add", {x, sketch.constant(DataType::float16, {300}, halves)}));
  const graph::Graph graph = load(sketch);
  EXPECT_EQ(graph.inputs[0].declared_type, DataType::float16);
  EXPECT_EQ(graph.tensor(graph.inputs[0].tensor).type, DataType::float32);
  std::vector<float> part(3);
  graph.tensor(graph.nodes[0].inputs[1]).constant->read(201 * sizeof(float), std::as_writable_bytes(std::span(part)));
  EXPECT_EQ(part, (std::vector{1225.0F, 1226.0F, 1227.0F}));
  const graph::StoredForm form = graph.tensor(graph.nodes[0].inputs[1]).constant->stored_form().value();
  EXPECT_EQ(form.type, DataType::float16);
  EXPECT_EQ(form.values->to_vector<std::uint16_t>(), halves);
}

TEST_F(Import, ReadsValuesListedOneByOne) {
  const auto list_three = [](pbf_writer& tensor) {
    for (const float value : {1.0F, 2.0F, 3.0F}) tensor.add_float(TensorField::float_data, value);
  };
  EXPECT_EQ(output_values(load(model_of_one_constant(3, list_three))), (std::vector{1.0F, 2.0F, 3.0F}));
  EXPECT_ERROR(load(model_of_one_constant(4, list_three)), "holds 3 values, but its shape needs 4");
  EXPECT_ERROR(load(model_of_one_constant(1LL << 40, list_three)), "fewer than the 1099511627776 values");
  EXPECT_ERROR(load(model_of_one_constant(-3, list_three)), "negative");
}

TEST_F(Import, ReadsExternalDataFromTheModelsFolder) {
  folder_.write("model/data/weights.bin", data_);
  EXPECT_EQ(output_values(load(model_with_external_data("data/weights.bin"))), (std::vector{1.0F, 2.0F}));
  EXPECT_ERROR(load(model_with_external_data("data/weights.bin", "5")), "is cut short");
  EXPECT_ERROR(load(model_with_external_data("data/weights.bin", "-1")), "is not a number of bytes");
  EXPECT_ERROR(load(model_with_external_data("missing.bin")), "missing.bin: No such file");

  // Its name is no path, however much it looks like one.
  const std::string bytes = model_with_external_data("data/weights.bin");
  EXPECT_ERROR(
      import_model(std::make_shared<InputFile>(std::as_bytes(std::span(bytes)), folder_.path("model/net.onnx"))),
      "not from memory");
}

TEST_F(Import, RefusesExternalDataFromElsewhere) {
  const std::string outside = folder_.write("model-other/weights.bin", data_);
  folder_.write("model/net.onnx", "");
  ASSERT_EQ(symlink(outside.c_str(), folder_.path("model/link.bin").c_str()), 0);
  for (const std::string& location : {outside, "../model-other/weights.bin"s, "link.bin"s}) {
    EXPECT_ERROR(load(model_with_external_data(location)), "outside the model's folder");
  }
}

TEST_F(Import, FollowsADownloadCachesLinksIntoOneStore) {
  const std::string model = folder_.write("blobs/1", model_with_external_data("net.data"));
  const std::string data = folder_.write("blobs/2", data_);
  ASSERT_EQ(symlink(model.c_str(), folder_.path("net.onnx").c_str()), 0);
  ASSERT_EQ(symlink(data.c_str(), folder_.path("net.data").c_str()), 0);
  EXPECT_EQ(output_values(import_model(folder_.path("net.onnx"))), (std::vector{1.0F, 2.0F}));
}

TEST_F(Import, SortsNodesAndRefusesBrokenWiring) {
  GraphSketch sketch = convolution();
  std::swap(sketch.graph.nodes[0], sketch.graph.nodes[1]);
  EXPECT_EQ(operators_of(load(sketch)), "Conv LeakyRelu");
  sketch.graph.nodes[1].inputs[0] = sketch.graph.nodes[0].outputs[0];
  EXPECT_ERROR(load(sketch), "depends on itself");
  sketch.graph.nodes[1].inputs[0] = sketch.graph.add({.name = "ghost"});
  EXPECT_ERROR(load(sketch), "reads \"ghost\", which nothing defines");
  sketch.graph.nodes[1].outputs = sketch.graph.nodes[0].outputs;
  EXPECT_ERROR(load(sketch), "is defined twice");
}

TEST_F(Import, RemovesIdentityAndDropoutButGivesEachOutputItsOwnTensor) {
  GraphSketch sketch;
  const TensorId x = sketch.input({4});
  const TensorId y = sketch.node("Relu", {sketch.node("Dropout", {x}, {}, 2)});
  sketch.output(sketch.node("Identity", {y}));
  EXPECT_EQ(operators_of(load(sketch)), "Relu");
  sketch.output(sketch.node("Identity", {y}));
  sketch.output(sketch.node("Identity", {x}));
  EXPECT_EQ(operators_of(load(sketch)), "Relu Identity Identity");
}

TEST_F(Import, KeepsAnOldSoftmaxWholeWhenItsAxisIsTheLast) {
  const auto softmax_over = [&](std::int64_t axis) {
    GraphSketch sketch;
    sketch.output(sketch.node("Softmax", {sketch.node("Relu", {sketch.input({2, 3, 4})})}, {{"axis", axis}}));
    return operators_of(load(sketch, 12));
  };
  EXPECT_EQ(softmax_over(2), "Relu Softmax");
  EXPECT_EQ(softmax_over(1), "Relu Flatten Softmax Shape Reshape");
}

TEST_F(Import, ListsEveryUnsupportedOperatorThatAnOutputNeeds) {
  GraphSketch sketch;
  const TensorId x = sketch.input({4});
  sketch.node("Unused", {x});
  sketch.output(sketch.node("TRT.EfficientNMS_TRT", {sketch.node("Scan", {sketch.node("Scan", {x})})}));
  EXPECT_ERROR(load(sketch), "does not support: Scan (2 nodes), TRT.EfficientNMS_TRT (1 node);");
}

TEST_F(Import, RefusesAnOpsetOrTypeThatItDoesNotKnow) {
  EXPECT_ERROR(load(convolution(), kNewestOpset + 1), "the newest that thimble knows");
  GraphSketch sketch;
  sketch.output(sketch.node("Cast", {sketch.input({4})}, {{"to", std::int64_t{16}}}));
  EXPECT_ERROR(load(sketch), "bfloat16 is not supported");
}

TEST_F(Import, RefusesFunctionsThatNeverEndOrGrowTooMuch) {
  // F0 calls F1 twice, and so on. The last of them calls `last_callee`.
  const auto load_calls = [&](int functions, const std::string& last_callee, std::size_t name_length) {
    GraphSketch sketch;
    sketch.output(sketch.node("F0", {sketch.input({4})}));
    std::string bytes = testing::encode_onnx(sketch.graph);
    pbf_writer model(bytes);
    for (int index = 0; index < functions; ++index) {
      pbf_writer function(model, ModelField::function);
      function.add_string(FunctionField::name, "F" + std::to_string(index));
      for (int call = 0; call < 2; ++call) {
        pbf_writer node(function, FunctionField::node);
        node.add_string(NodeField::op_type, index + 1 < functions ? "F" + std::to_string(index + 1) : last_callee);
        node.add_string(NodeField::name, std::string(name_length, 'n'));
      }
    }
    return load(bytes);
  };
  EXPECT_ERROR(load_calls(2, "F0", 1), "more than 32 deep");
  EXPECT_ERROR(load_calls(20, "Relu", 1), "more than 200000 nodes");
  EXPECT_ERROR(load_calls(20, "Relu", 100'000), "more than the limit of 64.0 MiB");
}

TEST_F(Import, SaysWhatAnotherKindOfFileIs) {
  EXPECT_ERROR(load(""s), "is empty");
  EXPECT_ERROR(load("PK\3\4\0\0\0\0best/data.pkl"s), "is a PyTorch checkpoint");
  EXPECT_ERROR(load("\x80\x02\x8a\x0a"s), "is a PyTorch checkpoint");
  EXPECT_ERROR(load("PK\3\4\0\0\0\0model.onnx"s), "unpack it first");
  EXPECT_ERROR(load("version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n"s), "git lfs pull");
  EXPECT_ERROR(load("\n\n<!DOCTYPE html>\n<html>"s), "is a web page");
  EXPECT_ERROR(load("Entry not found"s), "is a text file");
  EXPECT_ERROR(load("\x1c\0\0\0TFL3\x14\0"s), "is a TensorFlow Lite model");
  EXPECT_ERROR(load("\x10\x01\0\0\0\0\0\0{\"a\""s), "is a safetensors file");
  EXPECT_ERROR(load("\xff\xd8\xff\xe0\0\x10JFIF"s), "is a picture");
  EXPECT_ERROR(load(std::string(100, '\0')), "is not an ONNX model");
  EXPECT_ERROR(import_model(folder_.path()), "is a folder");
}

TEST_F(Import, RefusesAFileCutAnywhereBeforeItsMetadata) {
  GraphSketch sketch = convolution();
  sketch.graph.metadata.clear();
  const std::string bytes = testing::encode_onnx(sketch.graph);
  EXPECT_ERROR(load(bytes.substr(0, bytes.size() / 2)), "is cut short");
  for (std::size_t size = 1; size < bytes.size(); ++size) EXPECT_ERROR(load(bytes.substr(0, size)), "net.onnx") << size;
}

}  // namespace
}  // namespace thimble::onnx
