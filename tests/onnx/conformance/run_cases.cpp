// Runs test cases that are laid out as ONNX's backend tests are:
//   FOLDER/model.onnx, and FOLDER/test_data_set_0/ with input_0.pb, output_0.pb and so on.
// Each runs three ways: on the interpreter, on the engine, and on the engine from a packed file.
// For each FOLDER argument it prints "FOLDER<tab>pass<tab>OPERATORS" or "FOLDER<tab>fail<tab>WHY", where OPERATORS are
// those left after simplifying. An optional FOLDER/tolerance holds the relative and absolute tolerance.
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "graph/control_flow.h"
#include "model/packed_model.h"
#include "onnx/import.h"
#include "onnx/read_tensor.h"
#include "ops/evaluate.h"
#include "passes/fold.h"
#include "passes/simplify.h"
#include "support/temporary_folder.h"
#include "tasks/tensors.h"

namespace thimble {
namespace {

using Values = std::vector<ops::Value>;

struct Case {
  Values inputs;
  Values outputs;
  double relative_tolerance = 1e-3;
  double absolute_tolerance = 1e-7;
};

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

Values read_values(const std::string& prefix) {
  Values values;
  for (std::string path; exists(path = format("{}_{}.pb", prefix, values.size()));) {
    onnx::ModelFiles files(std::make_shared<const InputFile>(path));
    onnx::FileWindow window(*files.model());
    const graph::Tensor tensor = onnx::read_tensor(onnx::Message(window, {0, files.model()->size()}), files);
    values.push_back({tensor.type, tensor.shape, tensor.constant->to_vector<std::byte>()});
  }
  return values;
}

Case read_case(const std::string& folder) {
  Case result{read_values(folder + "/test_data_set_0/input"), read_values(folder + "/test_data_set_0/output")};
  if (result.outputs.empty()) fail("the case has no expected outputs");
  if (exists(folder + "/tolerance")) {
    const std::string text = read_text_file(folder + "/tolerance", 100);
    std::size_t length = 0;
    result.relative_tolerance = std::stod(text, &length);
    result.absolute_tolerance = std::stod(text.substr(length));
  }
  return result;
}

template <class T>
void compare_elements(const ops::Value& actual, const ops::Value& expected, const Case& test) {
  for (std::size_t index = 0; index < expected.bytes.size() / sizeof(T); ++index) {
    T got;
    T wanted;
    std::memcpy(&got, &actual.bytes[index * sizeof(T)], sizeof(T));
    std::memcpy(&wanted, &expected.bytes[index * sizeof(T)], sizeof(T));
    if (got == wanted || (std::isnan(got) && std::isnan(wanted))) continue;
    const double allowed = test.absolute_tolerance + test.relative_tolerance * std::abs(wanted);
    if (std::isfinite(wanted) && std::abs(got - wanted) <= allowed) continue;
    fail("element {} is {}, not {}", index, got, wanted);
  }
}

void compare(const ops::Value& actual, const ops::Value& expected, const Case& test) {
  if (actual.type != expected.type || actual.shape != expected.shape || actual.bytes.size() != expected.bytes.size()) {
    fail("an output is {} {}, not {} {}", graph::type_name(actual.type), actual.shape.to_string(),
         graph::type_name(expected.type), expected.shape.to_string());
  }
  if (expected.type == DataType::float32) {
    compare_elements<float>(actual, expected, test);
  } else if (expected.type == DataType::float64) {
    compare_elements<double>(actual, expected, test);
  } else if (actual.bytes != expected.bytes) {
    fail("the {} elements differ", graph::type_name(expected.type));
  }
}

void check(std::string_view way, const Case& test, FunctionRef<Values()> run) {
  try {
    const Values actual = run();
    if (actual.size() != test.outputs.size()) fail("there are {} outputs, not {}", actual.size(), test.outputs.size());
    for (std::size_t index = 0; index < actual.size(); ++index) compare(actual[index], test.outputs[index], test);
  } catch (const Error& error) {
    fail("{}: {}", way, error.what());
  }
}

Values run_on_engine(const model::NetworkPtr& network, std::span<const ops::Value> inputs) {
  std::vector<TensorView> views;
  for (const ops::Value& input : inputs) {
    views.push_back({input.type, {input.shape.begin(), input.shape.end()}, ops::ref_of(input).data});
  }
  tasks::TensorTask task(tasks::Context({.threads = 2}), network);
  Values outputs;
  for (const TensorView& view : task.run(views)) {
    ops::Value& output = outputs.emplace_back(ops::make_value(view.type, graph::Shape(view.shape)));
    std::copy_n(static_cast<const std::byte*>(view.data), output.bytes.size(), output.bytes.begin());
  }
  return outputs;
}

// The inputs after the first `count` become constants, as weights and sizes are in real models.
graph::Graph with_constants(graph::Graph graph, const Values& inputs, std::size_t count) {
  for (; graph.inputs.size() > count; graph.inputs.pop_back()) {
    const ops::Value& value = inputs.at(graph.inputs.size() - 1);
    graph::Tensor& tensor = graph.tensor(graph.inputs.back().tensor);
    tensor.shape = value.shape;
    tensor.constant = graph::make_constant(value.bytes);
  }
  return graph;
}

graph::Graph with_fewer_inputs(const graph::Graph& original, const Values& inputs, std::size_t count) {
  graph::Graph graph = with_constants(original, inputs, count);
  passes::simplify(graph);
  return graph;
}

// The interpreter goes through nodes in order, so it needs branches to be chosen and loops to be unrolled.
Values run_on_interpreter(const graph::Graph& graph, const Values& inputs) {
  if (!graph::has_control_flow(graph)) return ops::interpret(graph, inputs);
  return ops::interpret(passes::specialise(with_constants(graph, inputs, 0), {}), {});
}

// The engine plans before it sees any data, so an operand that decides a shape cannot be an input.
std::size_t most_inputs_for_planning(const graph::Graph& graph, const Values& inputs) {
  std::vector<graph::Shape> shapes;
  for (const ops::Value& input : inputs) shapes.push_back(input.shape);
  for (; !shapes.empty(); shapes.pop_back()) {
    try {
      passes::specialise(with_fewer_inputs(graph, inputs, shapes.size()), shapes);
      break;
    } catch (const Error& error) {
      const std::string_view message = error.what();
      if (!message.ends_with("must be constant") && !message.ends_with("can take any value") &&
          !message.ends_with("constant trip count") && !message.ends_with("one number of axes"))
        throw;
    }
  }
  return shapes.size();
}

std::string run_case(const std::string& folder, const std::string& packed_path) {
  graph::Graph graph = onnx::import_model(folder + "/model.onnx");
  const Case test = read_case(folder);
  check("as imported", test, [&] { return run_on_interpreter(graph, test.inputs); });

  const std::size_t count = most_inputs_for_planning(graph, test.inputs);
  const std::span inputs = std::span(test.inputs).first(count);
  check("on the engine", test, [&] {
    return run_on_engine(model::make_network(folder, with_fewer_inputs(graph, test.inputs, count)), inputs);
  });
  check("packed, with constant weights", test, [&] {
    const std::size_t live = std::min<std::size_t>(count, 1);
    model::write_packed_model(with_fewer_inputs(graph, test.inputs, live), packed_path);
    return run_on_engine(model::load_network(packed_path), inputs.first(live));
  });

  passes::simplify(graph);
  std::string operators;
  for (const graph::Node& node : graph.nodes) operators += node.op + " ";
  return operators;
}

}  // namespace
}  // namespace thimble

int main(int count, char** words) {
  const thimble::testing::TemporaryFolder scratch;
  for (int index = 1; index < count; ++index) {
    try {
      std::printf("%s\tpass\t%s\n", words[index],
                  thimble::run_case(words[index], scratch.path("case.thimble")).c_str());
    } catch (const std::exception& error) {
      std::printf("%s\tfail\t%s\n", words[index], error.what());
    }
    std::fflush(stdout);
  }
}
