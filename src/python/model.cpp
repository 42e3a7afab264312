// Loaded models, and running them on tensors.
#include <nanobind/stl/array.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include "base/error.h"
#include "python/options.h"
#include "tasks/tensors.h"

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

Network load_content(const nb::bytes& content) {
  const std::span bytes(content.c_str(), content.size());
  const WithoutGil released;
  return {model::load_network(std::as_bytes(bytes), "the model")};
}

tasks::Settings make_settings(std::size_t budget_bytes, int threads, Precision precision, Device device) {
  return {.budget_bytes = budget_bytes, .threads = threads, .precision = precision, .device = device};
}

ModelOptions model_options(const std::vector<nb::bytes>& labels, const nb::bytes& labels_path,
                           std::optional<std::pair<int, int>> height_and_width, const nb::bytes& preset,
                           const nb::bytes& fit, const nb::bytes& channels, std::optional<inspect::ChannelValues> mean,
                           std::optional<inspect::ChannelValues> deviation, std::optional<double> crop_fraction) {
  ModelOptions options{inspect::read_labels_file(string_of(labels_path)),
                       {.preset = string_of(preset),
                        .fit = string_of(fit),
                        .channels = string_of(channels),
                        .mean = mean,
                        .deviation = deviation,
                        .crop_fraction = crop_fraction}};
  for (const nb::bytes& label : labels) options.labels.names.push_back(string_of(label));
  if (height_and_width)
    options.picture.input_size = {.width = height_and_width->second, .height = height_and_width->first};
  return options;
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

class Tensors {
 public:
  Tensors(const Network& network, const tasks::Settings& settings)
      : task_([&] { return new tasks::TensorTask(tasks::open_context(settings), network.loaded); }) {}

  nb::list run(const std::vector<Input>& inputs) {
    std::vector<TensorView> views;
    for (const auto& [number, shape, bytes] : inputs) {
      views.push_back({static_cast<DataType>(number), shape, bytes.data()});
      THIMBLE_CHECK(bytes.size() == graph::tensor_bytes(views.back().type, graph::Shape(views.back().shape)));
    }
    std::vector<Output> outputs = task_.use([&](tasks::TensorTask& task) {
      std::vector<Output> copies;
      for (const TensorView& view : task.run(views)) {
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
  Exclusive<tasks::TensorTask> task_;
};

}  // namespace

void define_model(nb::module_& module) {
  nb::enum_<Precision>(module, "Precision").value("full", Precision::full).value("half", Precision::half);
  nb::enum_<Device>(module, "Device").value("cpu", Device::cpu).value("cuda", Device::cuda).value("auto", Device::any);
  nb::class_<tasks::Settings>(module, "Settings").def_static("make", make_settings);
  nb::class_<Network>(module, "Network", nb::is_weak_referenceable())
      .def_static("load", load)
      .def_static("load_content", load_content)
      .def("inputs", inputs_of)
      .def("output_names", output_names_of)
      .def("metadata", metadata_of);
  nb::class_<ModelOptions>(module, "ModelOptions")
      .def_static("make", model_options, nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(),
                  nb::arg().none(), nb::arg().none(), nb::arg().none());
  nb::class_<Tensors>(module, "Tensors")
      .def(nb::init<const Network&, const tasks::Settings&>())
      .def("run", &Tensors::run);
}

}  // namespace thimble::python
