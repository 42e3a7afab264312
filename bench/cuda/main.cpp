// cuda_bench device | frames | convolutions [BATCH] | detector [MODEL]. scripts/gpu-check runs them all.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <ctime>

#include "bench.h"

namespace thimble::bench {
namespace {

constexpr int kRounds = 7;

Timing take_turn(cuda::Device& device, const std::function<void()>& work, int repeats) {
  const auto start = std::chrono::steady_clock::now();
  const std::clock_t cpu_start = std::clock();
  for (int i = 0; i < repeats; ++i) work();
  cuda::complete(device, "run the benchmark");
  const std::chrono::duration<double, std::milli> wall = std::chrono::steady_clock::now() - start;
  return {wall.count() / repeats, 1e3 * static_cast<double>(std::clock() - cpu_start) / CLOCKS_PER_SEC / repeats};
}

int run(std::string_view part, const std::string& argument) {
  if (part != "device" && part != "frames" && part != "convolutions" && part != "detector") {
    std::fputs("usage: cuda_bench device | frames | convolutions [BATCH] | detector [MODEL]\n", stderr);
    return 2;
  }
  const std::unique_ptr<cuda::Device> device = cuda::require(cuda::open_device(true));
  if (part == "device") print_line(device->traits().name);
  if (part == "frames") time_frames(*device);
  if (part == "convolutions") time_convolutions(*device, argument.empty() ? 1 : std::atoi(argument.c_str()));
  if (part == "detector") time_detector(*device, argument);
  return 0;
}

}  // namespace

std::vector<Timing> time_in_turns(cuda::Device& device, const std::vector<std::function<void()>>& contenders,
                                  double turn_ms) {
  std::vector<int> repeats;
  for (const auto& work : contenders) {
    take_turn(device, work, 2);
    int count = 1;
    while (take_turn(device, work, count).wall_ms * count < turn_ms) count *= 2;
    repeats.push_back(count);
  }
  std::vector<std::vector<Timing>> turns(contenders.size());
  for (int round = 0; round < kRounds; ++round) {
    for (std::size_t i = 0; i < turns.size(); ++i) turns[i].push_back(take_turn(device, contenders[i], repeats[i]));
  }
  std::vector<Timing> medians(turns.size());
  for (std::size_t i = 0; i < turns.size(); ++i) {
    for (double Timing::* field : {&Timing::wall_ms, &Timing::cpu_ms}) {
      std::ranges::sort(turns[i], {}, field);
      medians[i].*field = turns[i][kRounds / 2].*field;
    }
  }
  return medians;
}

void print_line(const std::string& text) {
  std::puts(text.c_str());
  std::fflush(stdout);
}

}  // namespace thimble::bench

int main(int argc, char** argv) {
  try {
    return thimble::bench::run(argc > 1 ? argv[1] : "", argc > 2 ? argv[2] : "");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
