#include "tasks/crew.h"

#include <algorithm>
#include <utility>

#include "base/byte_size.h"
#include "base/system_limits.h"
#include "base/thread_pool.h"
#include "tasks/device.h"

namespace thimble::tasks {
namespace {

// A worker's stack, and the holes that decoding leaves in the heap.
constexpr std::size_t kWorkerBytes = 192 * kKiB;
constexpr std::size_t kMostDecodingBytes = 512 * kMiB;

Settings for_one_worker(Settings settings, int workers) {
  const int all_threads = settings.threads != 0 ? settings.threads : default_thread_count();
  settings.threads = std::clamp(all_threads / workers, 1, ThreadPool::kMaxThreads);
  return settings;
}

DetectOptions with_one_size(DetectOptions options) {
  options.picture.keeps_one_size = true;
  return options;
}

void warm_up(Worker& worker) {
  const std::uint8_t sample = 0;
  for (DetectTask* detector : worker.all_detectors()) detector->find(PixelView{&sample, 1, 1, 0, PixelFormat::grey});
  if (worker.plates) worker.plates->text_task().session().prepare();
}

}  // namespace

Worker::Worker(const Context& context, const Lineup& lineup) {
  for (const auto& [network, options] : lineup.detectors)
    detectors.emplace_back(context, network, with_one_size(options));
  if (!lineup.plates) return;
  PlateOptions options = lineup.plates->options;
  options.detect = with_one_size(std::move(options.detect));
  plates.emplace(context, lineup.plates->networks, options);
}

std::vector<DetectTask*> Worker::all_detectors() {
  std::vector<DetectTask*> all;
  all.reserve(detectors.size() + 1);
  for (DetectTask& detector : detectors) all.push_back(&detector);
  if (plates) all.push_back(&plates->detect_task());
  return all;
}

GpuUse Worker::gpu_use() {
  GpuUse use;
  for (const DetectTask* detector : all_detectors()) use.add(detector->session());
  if (plates) use.add(plates->text_task().session());
  return use;
}

Crew::Crew(const Settings& settings, Lineup lineup, int workers)
    : context_(open_context(for_one_worker(settings, workers))),
      lineup_(std::move(lineup)),
      count_(workers),
      workers_claim_(ledger(), "workers", budget::Hold::standing, kWorkerBytes),
      decoding_claim_(ledger(), "decoding", budget::Hold::standing) {
  workers_.emplace_back(context_, lineup_);
  if (context_.has_device()) claim_device();
  for (const DetectTask* detector : workers_[0].all_detectors()) {
    const vision::Size input = detector->input_size();
    workers_claim_.resize(workers_claim_.bytes() + vision::LetterboxRows::memory_bytes(input.width) +
                          detector->names().heap_bytes());
    // Telephones store their pictures turned.
    decoding_claim_.resize(
        std::max(decoding_bytes(), media::usual_decoding_bytes(input) + media::turning_bytes(input)));
  }
  ledger().expect_copies(workers);
}

// A session knows only whether one worker fits.
void Crew::claim_device() {
  context_.device_ledger()->expect_copies(count_);
  try {
    context_.device_ledger()->choose();
  } catch (const BudgetError&) {
    const auto take_off = [&](const model::NetworkPtr& network) {
      return context_.take_off_device(network, /*is_minor=*/false);
    };
    // Where the GPU is a must, share_out() refuses.
    if (!std::ranges::all_of(lineup_.detectors, take_off, &Lineup::Detector::network)) return;
    if (lineup_.plates && !(take_off(lineup_.plates->networks.detector) && take_off(lineup_.plates->networks.reader)))
      return;
    workers_.clear();
    workers_.emplace_back(context_, lineup_);
  }
}

void Crew::describe_job(const std::string& subject, const std::string& advice) {
  ledger().describe_job(subject, advice);
  if (context_.has_device()) context_.device_ledger()->describe_job(subject, advice);
}

std::size_t Crew::most_detections() {
  std::size_t most = 0;
  for (const DetectTask* detector : workers_[0].all_detectors()) most = std::max(most, detector->most_detections());
  return most;
}

void Crew::share_out() {
  if (context_.has_device()) context_.device_ledger()->close();
  ledger().close(/*speed_one_part_in=*/2);
}

void Crew::start() {
  decoding_claim_.grow({.most_units = kMostDecodingBytes - std::min(decoding_bytes(), kMostDecodingBytes)});
  // Compiling takes memory for a moment, so all of it comes before the first weights.
  while (std::ssize(workers_) < count_) workers_.emplace_back(context_.with_own_threads(), lineup_);
  for (Worker& worker : workers_) warm_up(worker);
}

}  // namespace thimble::tasks
