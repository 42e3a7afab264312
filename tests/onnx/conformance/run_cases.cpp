// Runs test cases that are laid out as ONNX's backend tests are:
//   FOLDER/model.onnx, and FOLDER/test_data_set_0/ with input_0.pb, output_0.pb and so on.
// For each FOLDER argument it prints "FOLDER<tab>pass<tab>OPERATORS" or "FOLDER<tab>fail<tab>WHY", where OPERATORS are
// those left after simplifying. An optional FOLDER/tolerance holds the relative and absolute tolerance.
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstring>

#include "base/error.h"
#include "onnx/import.h"
#include "onnx/read_tensor.h"
#include "ops/interpreter.h"
#include "plan/simplify.h"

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
    onnx::ModelFiles files(path);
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

std::string run_case(const std::string& folder) {
  graph::Graph graph = onnx::import_model(folder + "/model.onnx");
  const Case test = read_case(folder);
  check("as imported", test, [&] { return ops::interpret(graph, test.inputs); });
  plan::simplify(graph);
  check("simplified", test, [&] { return ops::interpret(graph, test.inputs); });

  std::string operators;
  for (const graph::Node& node : graph.nodes) operators += node.op + " ";
  return operators;
}

}  // namespace
}  // namespace thimble

int main(int count, char** words) {
  for (int index = 1; index < count; ++index) {
    try {
      std::printf("%s\tpass\t%s\n", words[index], thimble::run_case(words[index]).c_str());
    } catch (const std::exception& error) {
      std::printf("%s\tfail\t%s\n", words[index], error.what());
    }
    std::fflush(stdout);
  }
}
