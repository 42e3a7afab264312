// From a decoded 1080p frame to boxes, one frame at a time, with the CPU time that it takes.
#include <list>

#include "base/byte_size.h"
#include "base/system_limits.h"
#include "bench.h"
#include "cuda/detectors.h"
#include "cuda/generated.h"

namespace thimble::bench {
namespace {

constexpr double kTurnMs = 150;

struct Setup {
  std::string name;
  std::shared_ptr<testing::PlacedDetector> detector;
  bool is_on_gpu = false;
  std::size_t boxes = 0;
};

}  // namespace

void time_detector(cuda::Device& device, const std::string& model_path) {
  const model::NetworkPtr network = model_path.empty()
                                        ? model::make_network("YOLOv5n's layers", testing::random_yolov5(640, 16, 80))
                                        : model::load_network(model_path);
  const testing::RandomFrame on_host({1920, 1080}, testing::RandomFrame::Layout::nv12);
  const testing::OnDevice<std::uint8_t> bytes(device, on_host.bytes);
  const video::Frame on_gpu = on_host.moved_to(bytes.data());

  std::list<Setup> setups;
  std::vector<std::function<void()>> runs;
  const auto add = [&](const std::string& name, const video::Frame* frame, int threads, std::size_t budget_bytes) {
    Setup setup{.name = name, .is_on_gpu = frame != nullptr};
    if (setup.is_on_gpu) {
      setup.detector = std::make_shared<testing::OnGpu>(network, testing::DetectOptions(), budget_bytes);
    } else {
      setup.detector = std::make_shared<testing::OnCpu>(network, testing::DetectOptions(), threads);
    }
    setup.detector->prepare();
    runs.emplace_back([&on_host, frame, &added = setups.emplace_back(std::move(setup))] {
      added.boxes = added.detector->find(frame != nullptr ? *frame : on_host).size();
    });
  };
  add("GPU, frame on the device", &on_gpu, 1, 0);
  add("GPU, frame uploaded", &on_host, 1, 0);
  try {
    add("", &on_host, 1, 1);
  } catch (const BudgetError& error) {
    add("GPU, uploaded, smallest budget", &on_host, 1, error.needed_bytes());
  }
  add("CPU, 1 thread", nullptr, 1, 0);
  add("CPU, 4 threads", nullptr, 4, 0);

  const std::vector<Timing> timings = time_in_turns(device, runs, kTurnMs);
  print_line(format("\n| {} | ms | CPU ms | Of a core at 30 fps | On the device | Boxes |\n|---|--:|--:|--:|--:|--:|",
                    network->name));
  auto timing = timings.begin();
  for (const Setup& setup : setups) {
    print_line(format("| {} | {:.2f} | {:.2f} | {:.1f}% | {} | {} |", setup.name, timing->wall_ms, timing->cpu_ms,
                      timing->cpu_ms * 3, format_byte_size(setup.is_on_gpu ? setup.detector->bytes() : 0),
                      setup.boxes));
    ++timing;
  }
  print_line(format("\nPeak RSS, with CUDA's libraries: {}", format_byte_size(resident_set().peak_bytes)));
}

}  // namespace thimble::bench
