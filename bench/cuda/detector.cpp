// From a decoded 1080p frame to boxes, one frame at a time, with the CPU time that it takes.
#include "base/byte_size.h"
#include "base/paths.h"
#include "bench.h"
#include "cuda/entry.h"
#include "cuda/generated.h"
#include "tasks/detect.h"
#include "tasks/device.h"

namespace thimble::bench {
namespace {

constexpr double kTurnMs = 50;

struct Setup {
  std::string name;
  const video::Frame* frame;
  tasks::Settings settings;
  std::unique_ptr<tasks::DetectTask> task;
  std::size_t boxes = 0;
};

std::unique_ptr<tasks::DetectTask> prepared(const model::NetworkPtr& network, const tasks::Settings& settings) {
  const bool is_on_gpu = settings.device == Device::cuda;
  auto task = std::make_unique<tasks::DetectTask>(
      is_on_gpu ? tasks::context_on(thimble_cuda_plugin, settings) : tasks::Context(settings), network);
  task->expect_usual_picture();
  task->session().prepare();
  return task;
}

std::size_t device_bytes(const tasks::Session& session) {
  const engine::Usage usage = session.engine().usage();
  return session.is_on_device() ? usage.weight_bytes + usage.arena_bytes : 0;
}

}  // namespace

void time_detector(cuda::Device& device, const std::string& model_path) {
  const model::NetworkPtr network = model_path.empty()
                                        ? model::make_network("YOLOv5n's layers", testing::random_yolov5(640, 16, 80))
                                        : model::load_network(model_path);
  const testing::RandomFrame on_host({1920, 1080}, testing::RandomFrame::Layout::nv12);
  const testing::OnDevice<std::uint8_t> bytes(device, on_host.bytes);
  const video::Frame on_gpu = on_host.moved_to(bytes.data());

  const tasks::Settings half{.threads = 1, .precision = Precision::half, .device = Device::cuda};
  tasks::Settings smallest = half;
  smallest.budget_bytes = device_bytes(prepared(network, half)->session());
  Setup setups[] = {{"GPU, half, frame on the device", &on_gpu, half},
                    {"GPU, half, frame uploaded", &on_host, half},
                    {"GPU, half, smallest budget", &on_host, smallest},
                    {"GPU, full, frame uploaded", &on_host, {.threads = 1, .device = Device::cuda}},
                    {"CPU, 1 thread", &on_host, {.threads = 1}},
                    {"CPU, 4 threads", &on_host, {.threads = 4}}};
  std::vector<std::function<void()>> runs;
  for (Setup& setup : setups) {
    setup.task = prepared(network, setup.settings);
    runs.emplace_back([&setup] { setup.boxes = setup.task->find(*setup.frame).size(); });
  }

  const std::vector<Timing> timings = time_in_turns(device, runs, kTurnMs);
  print_line(format("\n| {} | ms | CPU ms | Of a core at 30 fps | On the device | Boxes |\n|---|--:|--:|--:|--:|--:|",
                    file_stem(network->name)));
  auto timing = timings.begin();
  for (const Setup& setup : setups) {
    print_line(format("| {} | {:.2f} | {:.2f} | {:.1f}% | {} | {} |", setup.name, timing->wall_ms, timing->cpu_ms,
                      timing->cpu_ms * 3, format_byte_size(device_bytes(setup.task->session())), setup.boxes));
    ++timing;
  }
}

}  // namespace thimble::bench
