#include "runtime/fuzz/exercise.h"

#include <fcntl.h>
#include <unistd.h>

#include "base/error.h"
#include "plan/fold.h"
#include "runtime/packed_model.h"
#include "support/temporary_folder.h"

namespace thimble::testing {
namespace {

constexpr std::int64_t kDynamicExtent = 8;
// A small model may rightly describe huge constants, and reading those would only run the fuzzer out of memory.
constexpr std::size_t kMostBytesRead = 1 << 16;

const std::string& write_model(std::span<const std::byte> bytes) {
  static const TemporaryFolder folder;
  static const std::string path = folder.path("model");
  const FileDescriptor file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const ssize_t written = write(file.get(), bytes.data(), bytes.size());
  THIMBLE_CHECK(written == std::ssize(bytes) && ftruncate(file.get(), written) == 0);
  return path;
}

std::vector<graph::Shape> input_shapes(const graph::Graph& graph) {
  std::vector<graph::Shape> shapes;
  for (const graph::Port& port : graph.inputs) {
    graph::Shape& shape = shapes.emplace_back();
    for (const std::int64_t extent : graph.tensor(port.tensor).shape) {
      shape.push_back(extent == graph::Shape::kUnknown ? kDynamicExtent : extent);
    }
  }
  return shapes;
}

void read_constants(const graph::Graph& graph) {
  for (const graph::Tensor& tensor : graph.tensors) {
    if (!tensor.constant) continue;
    THIMBLE_CHECK(tensor.constant->size_bytes() == graph::tensor_bytes(tensor.type, tensor.shape));
    if (tensor.constant->size_bytes() + tensor.constant->read_scratch_bytes() > kMostBytesRead) continue;
    tensor.constant->to_vector<std::byte>();
  }
}

}  // namespace

void exercise_model(std::span<const std::byte> bytes) {
  try {
    const runtime::LoadedModel model = runtime::load_model(write_model(bytes));
    read_constants(plan::specialise(model.graph, input_shapes(model.graph)));
  } catch (const Error& error) {
    THIMBLE_CHECK(*error.what() != '\0');
  }
}

}  // namespace thimble::testing
