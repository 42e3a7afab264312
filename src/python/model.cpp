// Loaded models, and running them on tensors.
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "pipeline/tensor_runner.h"
#include "python/binding.h"
#include "python/network.h"

namespace thimble::python {
namespace {

// ONNX's number for the type, the shape, and the bytes.
using Input = std::tuple<int, std::vector<std::int64_t>, Bytes>;

struct Output {
  DataType type;
  std::vector<std::int64_t> shape;
  std::vector<std::uint8_t> bytes;
};

Network load(const nb::bytes& file) {
  const std::string path = string_of(file);
  const WithoutGil released;
  return {model::load_network(path)};
}

nb::list inputs_of(const Network& network) {
  const graph::Graph& graph = network.loaded->graph;
  nb::list inputs;
  for (const graph::Port& port : graph.inputs) {
    const graph::Shape& shape = graph.tensor(port.tensor).shape;
    inputs.append(nb::make_tuple(text(port.name), static_cast<int>(port.declared_type),
                                 std::vector<std::int64_t>(shape.begin(), shape.end())));
  }
  return inputs;
}

nb::list output_names_of(const Network& network) {
  nb::list names;
  for (const graph::Port& port : network.loaded->graph.outputs) names.append(text(port.name));
  return names;
}

nb::dict metadata_of(const Network& network) {
  nb::dict metadata;
  for (const auto& [key, value] : network.loaded->graph.metadata) metadata[text(key)] = text(value);
  return metadata;
}

class Runner {
 public:
  Runner(const Network& network, std::size_t budget_bytes, int threads)
      : runner_([&] {
          return new pipeline::TensorRunner(network.loaded, {.budget_bytes = budget_bytes, .threads = threads});
        }) {}

  nb::list run(const std::vector<Input>& inputs) {
    std::vector<TensorView> views;
    for (const auto& [number, shape, bytes] : inputs) {
      views.push_back({static_cast<DataType>(number), shape, bytes.data()});
      THIMBLE_CHECK(bytes.size() == graph::tensor_bytes(views.back().type, graph::Shape(views.back().shape)));
    }
    std::vector<Output> outputs = runner_.use([&](pipeline::TensorRunner& runner) {
      std::vector<Output> copies;
      for (const TensorView& view : runner.run(views)) {
        const auto* first = static_cast<const std::uint8_t*>(view.data);
        const std::size_t bytes = graph::tensor_bytes(view.type, graph::Shape(view.shape));
        copies.push_back({view.type, {view.shape.begin(), view.shape.end()}, {first, first + bytes}});
      }
      return copies;
    });
    nb::list results;
    for (Output& output : outputs)
      results.append(nb::make_tuple(static_cast<int>(output.type), output.shape, array_of(std::move(output.bytes))));
    return results;
  }

 private:
  Exclusive<pipeline::TensorRunner> runner_;
};

}  // namespace

void define_model(nb::module_& module) {
  nb::class_<Network>(module, "Network", nb::is_weak_referenceable())
      .def_static("load", load)
      .def("inputs", inputs_of)
      .def("output_names", output_names_of)
      .def("metadata", metadata_of);
  nb::class_<Runner>(module, "Runner").def(nb::init<const Network&, std::size_t, int>()).def("run", &Runner::run);
}

}  // namespace thimble::python
