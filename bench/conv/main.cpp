// Times convolution algorithms in turn on the layers of the MEC paper, and prints a line of JSON for each result.
#include <cblas.h>
#include <sched.h>

#include <algorithm>
#include <chrono>
#include <cmath>
#include <filesystem>
#include <fstream>
#include <limits>
#include <random>
#include <thread>

#include "base/error.h"
#include "base/pages.h"
#include "cli/args/command_line.h"
#include "contenders.h"
#include "kernels/kernel_set.h"
#include "layers.h"

namespace thimble::bench {
namespace {

using Clock = std::chrono::steady_clock;
using Milliseconds = std::chrono::duration<double, std::milli>;

// A turn repeats the run for this long, and counts the fastest.
constexpr Milliseconds kTurn{12};
constexpr std::chrono::seconds kLongestSpin{2};

struct Options {
  std::vector<std::string> algorithms;
  std::vector<int> layers;
  std::vector<int> strides;
  int batch = 1;
  int threads = 1;
  int rounds = 7;
};

struct Entry {
  std::string name;
  std::unique_ptr<Contender> contender;
  std::vector<double> turns_ms;
};

// The calling thread keeps the first CPU and its workers get the others. Left alone, the scheduler often wakes a worker
// on its caller's CPU, and a turn is too short for that to be put right.
class Cpus {
 public:
  Cpus() {
    if (sched_getaffinity(0, sizeof others_, &others_) != 0) fail_with_errno("read", "the CPU affinity");
    int first = 0;
    while (!CPU_ISSET(first, &others_)) ++first;
    CPU_SET(first, &first_);
    if (CPU_COUNT(&others_) > 1) CPU_CLR(first, &others_);
  }

  // New threads inherit this.
  void move_to_others() const { move_to(others_); }
  void move_to_first() const { move_to(first_); }

 private:
  static void move_to(const cpu_set_t& cpus) {
    if (sched_setaffinity(0, sizeof cpus, &cpus) != 0) fail_with_errno("set", "the CPU affinity");
  }

  cpu_set_t first_{};
  cpu_set_t others_{};
};

std::span<float> floats_in(const Pages& pages, std::size_t count) { return {pages.as<float>(), count}; }

Pages random_floats(std::size_t count) {
  Pages pages(count * sizeof(float));
  pages.touch();
  std::minstd_rand random(count);
  std::uniform_real_distribution<float> uniform(-1, 1);
  for (float& value : floats_in(pages, count)) value = uniform(random);
  return pages;
}

int running_threads() {
  int count = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string status;
    std::getline(std::ifstream(task.path() / "stat"), status);
    if (status.find(") R ") != std::string::npos) ++count;
  }
  return count;
}

// OpenMP's workers spin for some milliseconds after their work, on the cores that the next contender needs.
void wait_for_workers_to_sleep() {
  const Clock::time_point start = Clock::now();
  do {
    if (Clock::now() - start > kLongestSpin) fail("idle threads keep spinning; unset OMP_WAIT_POLICY");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  } while (running_threads() > 1);
}

double take_turn(Contender& contender) {
  wait_for_workers_to_sleep();
  Milliseconds fastest = Milliseconds::max();
  const Clock::time_point start = Clock::now();
  for (Clock::time_point before = start; before - start < kTurn;) {
    contender.run();
    const Clock::time_point after = Clock::now();
    fastest = std::min<Milliseconds>(fastest, after - before);
    before = after;
  }
  return fastest.count();
}

// A time counts only if the result is right. The first contender sets the standard for the others.
void check_output(const Entry& entry, std::span<float> output, std::vector<float>& expected) {
  entry.contender->deliver();
  if (expected.empty()) expected.assign(output.begin(), output.end());
  constexpr float kTolerance = 0.01F;  // Outputs are between 1 and 100 in size.
  for (std::size_t i = 0; i < output.size(); ++i) {
    if (!(std::abs(output[i] - expected[i]) <= kTolerance)) {
      fail("{} gives {} for output {}, not {}", entry.name, output[i], i, expected[i]);
    }
    output[i] = std::numeric_limits<float>::quiet_NaN();
  }
}

std::size_t largest_workspace(const Options& options, const ConvShape& shape) {
  std::size_t bytes = 1;
  for (const std::string& name : options.algorithms) {
    if (name == "onednn") continue;
    const ConvAlgorithm algorithm = ConvAlgorithm::named(all_algorithms(), name);
    if (algorithm.supports(shape)) bytes = std::max(bytes, algorithm.workspace_bytes(shape, options.threads));
  }
  return bytes;
}

std::vector<Entry> make_entries(const Options& options, const Operands& operands) {
  std::vector<Entry> entries;
  for (const std::string& name : options.algorithms) {
    if (name == "onednn") {
      entries.push_back({name, make_onednn(operands)});
    } else if (const auto algorithm = ConvAlgorithm::named(all_algorithms(), name);
               algorithm.supports(operands.shape)) {
      entries.push_back({name, make_contender(algorithm, operands)});
    }
  }
  return entries;
}

void measure(const Options& options, const Cpus& cpus, int layer, const ConvShape& shape) {
  const Pages input = random_floats(shape.input_floats());
  const Pages weights = random_floats(shape.weight_floats());
  const Pages output(shape.output_floats() * sizeof(float));
  const Pages workspace(largest_workspace(options, shape));
  output.touch();
  workspace.touch();
  const Operands operands{shape,
                          options.threads,
                          floats_in(input, shape.input_floats()),
                          floats_in(weights, shape.weight_floats()),
                          floats_in(output, shape.output_floats()),
                          workspace.bytes()};

  cpus.move_to_others();
  std::vector<Entry> entries = make_entries(options, operands);
  cpus.move_to_first();
  std::vector<float> expected;
  for (int round = 0; round < options.rounds; ++round) {
    for (Entry& entry : entries) {
      entry.turns_ms.push_back(take_turn(*entry.contender));
      if (round == 0) check_output(entry, operands.output, expected);
    }
  }

  const ConvAlgorithm chosen =
      ConvAlgorithm::fastest(conv_algorithms(), shape, std::numeric_limits<std::size_t>::max(), options.threads);
  for (Entry& entry : entries) {
    std::ranges::sort(entry.turns_ms);
    cli::print(format(R"({{"layer":"cv{}","stride":{},"batch":{},"threads":{},"algorithm":"{}","chosen":{},)"
                      R"("ms":{:.4f},"workspace_bytes":{},"weight_bytes":{}}})"
                      "\n",
                      layer, shape.stride_y, shape.batch, options.threads, entry.name, entry.name == chosen.name(),
                      entry.turns_ms[entry.turns_ms.size() / 2], entry.contender->workspace_bytes(),
                      entry.contender->weight_bytes()));
  }
}

int run(const Options& options) {
  cli::print(format(R"({{"kernels":"{}","openblas":"{}","onednn":"{}"}})"
                    "\n",
                    kernels::default_set().name, openblas_get_config(), onednn_version()));
  const Cpus cpus;
  for (int number = 1; number <= static_cast<int>(std::size(kLayers)); ++number) {
    if (!options.layers.empty() && std::ranges::count(options.layers, number) == 0) continue;
    const Layer& layer = kLayers[number - 1];
    for (const int stride : options.strides.empty() ? std::vector{layer.stride} : options.strides) {
      measure(options, cpus, number, shape_of(layer, options.batch, stride));
    }
  }
  return cli::kSuccess;
}

void define(cli::Command& command) {
  auto& options = command.keep<Options>();
  command.option("--layer", "N", options.layers, "One of the twelve layers; may repeat").range(1, std::size(kLayers));
  command.option("--stride", "N", options.strides, "In place of the layer's own; may repeat").range(1, 100);
  command.option("--batch", "N", options.batch, "Images").range(1, 1024);
  command.option("--threads", "N", options.threads, "Threads").range(1, 256);
  command.option("--rounds", "N", options.rounds, "Turns for each algorithm; the median counts").range(1, 1000);
  command.positional("ALGORITHM", options.algorithms, "thimble's names, or onednn").required();
  command.action([&options] { return run(options); });
}

}  // namespace
}  // namespace thimble::bench

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "conv_bench", "Times convolution algorithms on the MEC paper's layers",
                                &thimble::bench::define);
}
