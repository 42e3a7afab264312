// cuda_networks write SIDE FOLDER | time RUNS MODEL... | tiles RUNS MODEL... | launch BATCH MODEL...
//
// `write` makes YOLOv5n and YOLOv8n with random weights. `time` prints JSON for compare.py.
#include "networks.h"

#include <cstdio>
#include <cstdlib>
#include <span>

#include "base/error.h"
#include "cuda/generated.h"
#include "report/json.h"
#include "support/onnx_writer.h"
#include "tasks/detect.h"

namespace thimble::bench {
namespace {

constexpr int kStemChannels = 16;
constexpr int kClasses = 80;
constexpr int kCoarsestStride = 32;

void write_models(const std::string& folder, int side) {
  if (side % kCoarsestStride != 0) fail("the side must be a multiple of {}, not {}", kCoarsestStride, side);
  testing::write_onnx(testing::random_yolov5(side, kStemChannels, kClasses), folder + "/random-yolov5n.onnx");
  testing::write_onnx(testing::random_yolov8(side, kStemChannels, kClasses), folder + "/random-yolov8n.onnx");
}

double run_batch_ns(tasks::DetectTask& task, const video::Frame& frame, std::size_t batch) {
  std::vector<tasks::PictureSource> sources(batch, frame);
  if (batch == 1) {
    task.find(sources[0]);
  } else if (const std::size_t taken = task.run_ahead(sources); taken != batch) {
    fail("the GPU took {} pictures of a batch of {}", taken, batch);
  }
  return task.session().engine().usage().device_ns;
}

void time_network(const std::string& path, int runs) {
  tasks::DetectTask task(open_gpu(), model::load_network(path));
  const testing::RandomFrame frame(task.input_size(), testing::RandomFrame::Layout::nv12);
  for (const std::size_t batch : {std::size_t{1}, tasks::PictureTask::kMostAhead}) {
    std::vector<double> times_ns;
    for (int run = -warm_up_runs(runs); run < runs; ++run) {
      const double time_ns = run_batch_ns(task, frame, batch);
      if (!(time_ns > 0)) fail("the GPU's clock gave no time for {}", path);
      if (run >= 0) times_ns.push_back(time_ns);
    }
    std::string line;
    report::JsonWriter json(line);
    json.begin_object().field("model", path).field("batch", batch).field("ms", median(times_ns) / 1e6);
    json.field("by", task.session().engine().description()).end_object();
    std::puts(line.c_str());
  }
}

int run(std::span<char*> arguments) {
  const std::string_view part = arguments.size() >= 3 ? arguments[0] : "";
  const int number = part.empty() ? 0 : std::atoi(arguments[1]);
  if (number < 1 || (part != "write" && part != "time" && part != "tiles" && part != "launch")) {
    std::fputs(
        "usage: cuda_networks write SIDE FOLDER | time RUNS MODEL... | tiles RUNS MODEL... | launch BATCH MODEL...\n",
        stderr);
    return 2;
  }
  for (const char* path : arguments.subspan(2)) {
    if (part == "write") write_models(path, number);
    if (part == "time") time_network(path, number);
    if (part == "tiles") time_tiles(path, number);
    if (part == "launch") launch_tiles(path, number);
    std::fflush(stdout);
  }
  return 0;
}

}  // namespace
}  // namespace thimble::bench

int main(int argc, char** argv) {
  try {
    return thimble::bench::run({argv + 1, argv + argc});
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
