// Where a network's weights come from.
#include "model/network.h"

#include <gtest/gtest.h>

#include "model/packed_model.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"

namespace thimble::model {
namespace {

using namespace thimble::testing;

const graph::Shape kFilters{16, 8, 3, 3};

graph::Graph convolving_with(TestGraph& test, graph::TensorId filters) {
  test.output(test.node("Conv", {test.input({1, 8, 6, 6}), filters}));
  return test.graph;
}

const graph::Constant& filters_of(const Network& network) {
  return *network.graph.tensor(network.graph.nodes.back().inputs[1]).constant;
}

// The first layer's weights as a plan would get them.
std::vector<std::byte> block_of(Network& network) {
  const program::WeightSpec spec = program::packed_weights_of(network.graph, network.graph.nodes[0]).value();
  const Block block = network.weights.acquire(network.graph, {&spec, 1})[0];
  return {block.get(), block.get() + program::block_bytes(network.graph, spec)};
}

TEST(Network, LoadsEitherKindOfFileFromBytesThatThenGo) {
  TestGraph test;
  const graph::Graph graph = convolving_with(test, test.constant(Dice(1).tensor(kFilters)));
  const TemporaryFolder folder;
  write_packed_model(graph, folder.path("model.thimble"));
  for (std::string bytes : {encode_onnx(graph), read_file(folder.path("model.thimble"))}) {
    const NetworkPtr network = load_network(std::as_bytes(std::span(bytes)), "the download");
    std::ranges::fill(bytes, '\0');
    EXPECT_EQ(network->name, "the download");
    EXPECT_EQ(block_of(*network), block_of(*make_network("built", graph)));
  }
  EXPECT_ERROR(load_network(std::as_bytes(std::span("some text")), "the download"), "the download is");
}

TEST(StoredForm, QuantisedWeightsOfferTheirIntegers) {
  TestGraph test;
  Integers levels(kFilters.element_count());
  for (std::size_t i = 0; i < levels.size(); ++i) levels[i] = static_cast<std::int64_t>(i % 255) - 127;
  const graph::TensorId filters =
      test.node("DequantizeLinear",
                {test.constant(integers(kFilters, levels, DataType::int8)), test.constant(Dice(1).tensor({16}))},
                {{"axis", std::int64_t{-4}}});
  const NetworkPtr network = make_network("test", convolving_with(test, filters));

  const graph::StoredForm form = filters_of(*network).stored_form().value();
  EXPECT_EQ(form.type, DataType::int8);
  EXPECT_EQ(form.run, 72);
  EXPECT_EQ(form.zero_points, nullptr);
  EXPECT_FALSE(form.values->stored_form());
  const std::vector<std::int8_t> stored = form.values->to_vector<std::int8_t>();
  const Floats scales = form.scales->to_vector<float>();
  const Floats values = filters_of(*network).to_vector<float>();
  for (std::size_t i = 0; i < values.size(); ++i) ASSERT_EQ(values[i], stored.at(i) * scales.at(i / 72)) << i;
}

}  // namespace
}  // namespace thimble::model
