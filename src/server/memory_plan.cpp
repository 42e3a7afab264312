#include "server/memory_plan.h"

#include <algorithm>
#include <cstdint>

#include "base/system_limits.h"
#include "server/http_server.h"
#include "server/worker.h"

namespace thimble::server {
namespace {

constexpr double kSlack = 0.03;  // How much slower than the fastest a plan may be for the sake of memory.
constexpr int kBisections = 8;

// A worker's stack, and the holes that decoding leaves in the heap.
constexpr std::size_t kWorkerBytes = 192 * kKiB;
// A result and its JSON, which libmicrohttpd copies.
constexpr std::size_t kBytesPerBox = 384;
// libzmq's threads, its inner sockets and the peers that are being turned away; and then each peer's queues.
constexpr std::size_t kZmqBytes = kMiB;
constexpr std::size_t kZmqPeerBytes = 96 * kKiB;
// Frigate reconnects after a timeout, and its old connection may still be closing.
constexpr std::size_t kLeastZmqPeers = 2;
constexpr std::size_t kMostZmqPeers = 64;
constexpr std::size_t kLeastSpoolBytes = 512 * kKiB;
constexpr std::size_t kMostExtraSpoolBytes = 8 * kMiB;
constexpr std::size_t kMostDecodingBytes = 512 * kMiB;

// A detector, with the reader that follows it if it finds plates.
struct Tenant {
  // Weights once, and an arena for each worker.
  plan::Option cost_of(const plan::Option& option) const {
    plan::Option all = option;
    if (reader != nullptr) {
      const plan::Option second = reader->planner().option_at(option.dials);
      all.weight_bytes += second.weight_bytes;
      all.arena_bytes += second.arena_bytes;
    }
    all.arena_bytes *= workers;
    return all;
  }

  // The planner knows of one arena, so the bytes that it is offered are found by bisection.
  void spend(std::size_t& spare_bytes) {
    const std::size_t allowed = cost.bytes() + spare_bytes;
    std::size_t low = 0;
    std::size_t high = allowed;
    for (int step = 0; step < kBisections; ++step) {
      const std::size_t offered = step == 0 ? high : low + (high - low) / 2;
      const std::optional<plan::Option> option = runner->session().planner().best_within(offered, kSlack);
      const plan::Option total = option ? cost_of(*option) : cost;
      if (total.bytes() > allowed) {
        high = option->bytes();
        continue;
      }
      if (total.time_ns < cost.time_ns) cost = total;
      if (step == 0) break;
      low = offered;
    }
    spare_bytes = allowed - cost.bytes();
  }

  DetectorModel* model;
  pipeline::PictureRunner* runner;
  const pipeline::Session* reader;
  std::size_t workers;
  plan::Option cost;
};

// What each worker holds for a tenant between pictures, its arenas aside.
std::size_t kept_bytes(const Tenant& tenant) {
  const vision::Size input = tenant.runner->input_size();
  return tenant.runner->compile(nullptr) - media::usual_decoding_bytes(input) +
         vision::LetterboxRows::memory_bytes(input.width);
}

std::size_t program_bytes(const Tenant& tenant) {
  return tenant.runner->session().planner().heap_bytes() +
         (tenant.reader != nullptr ? tenant.reader->planner().heap_bytes() : 0);
}

std::vector<Tenant> list_tenants(Models& models, Worker& probe, std::size_t workers) {
  std::vector<Tenant> tenants;
  const auto add = [&](DetectorModel& model, pipeline::PictureRunner& runner) {
    Tenant tenant{&model, &runner, runner.session().settings().companion, workers};
    tenant.cost = tenant.cost_of(runner.session().planner().smallest());
    tenants.push_back(tenant);
  };
  for (std::size_t i = 0; i < models.detectors.size(); ++i) add(models.detectors[i], probe.detectors()[i].runner());
  if (models.plates) add(models.plates->detector, probe.plates()->detector().runner());
  return tenants;
}

[[noreturn]] void refuse(const plan::Option& networks, const pipeline::Overhead& overhead, const pipeline::Limit& limit,
                         std::size_t zmq_bytes, bool has_plates) {
  const std::size_t needed = pipeline::budget_for(networks, overhead);
  std::string message = format(
      "the server does not fit {}: it needs {}, and {} is {}\n  code and graphs {}, weights {}, arenas {}, buffers {}",
      limit.is_budget ? "the memory budget" : "the cgroup's memory limit", format_byte_size(needed),
      format_byte_size(limit.bytes), limit.is_budget ? "allowed" : "left", format_byte_size(overhead.code_bytes),
      format_byte_size(networks.weight_bytes), format_byte_size(networks.arena_bytes),
      format_byte_size(overhead.buffer_bytes - zmq_bytes));
  if (zmq_bytes > 0) message += format(", ZeroMQ tensors {}", format_byte_size(zmq_bytes));
  if (has_plates) message += "\n  it needs less with --no-plates";
  if (limit.is_budget)
    message += format("\n  the smallest budget that works is {}M", static_cast<double>(needed) / kMiB);
  throw BudgetError(message, needed);
}

}  // namespace

MemoryPlan plan_memory(Models& models, const Options& options, const pipeline::Settings& settings) {
  const auto workers = static_cast<std::size_t>(options.workers);
  MemoryPlan memory{.worker_settings = settings, .spool_bytes = kLeastSpoolBytes};
  const int all_threads = settings.threads != 0 ? settings.threads : default_thread_count();
  const int threads = std::clamp(all_threads / options.workers, 1, ThreadPool::kMaxThreads);
  memory.worker_settings.threads = threads;
  memory.worker_settings.budget_bytes = 0;
  memory.worker_settings.whole_process = false;

  // It stands for the first worker while the process is measured.
  Worker probe(models, memory.worker_settings);
  std::vector<Tenant> tenants = list_tenants(models, probe, workers);
  const int pools = static_cast<int>(tenants.size() * workers);
  pipeline::Overhead overhead = pipeline::measure_overhead(settings, 1 + pools * (threads - 1), 0, 0);
  const pipeline::Limit limit = pipeline::find_limit(settings, overhead, 0);

  plan::Option networks;
  std::size_t worker_bytes = kWorkerBytes + (models.plates ? probe.plates()->reading_bytes() : 0);
  std::size_t most_boxes = 0;
  for (const Tenant& tenant : tenants) {
    networks.weight_bytes += tenant.cost.weight_bytes;
    networks.arena_bytes += tenant.cost.arena_bytes;
    overhead.code_bytes += (workers - 1) * program_bytes(tenant);
    worker_bytes += kept_bytes(tenant);
    most_boxes = std::max(most_boxes, tenant.model->options.nms.max_detections);
    // Telephones store their pictures turned.
    const vision::Size input = tenant.runner->input_size();
    memory.decoding_bytes =
        std::max(memory.decoding_bytes, media::usual_decoding_bytes(input) + media::turning_bytes(input));
  }
  std::size_t zmq_bytes = 0;
  if (!options.zmq_endpoint.empty()) {
    const vision::Size input = tenants[0].runner->input_size();
    const std::size_t samples = std::size_t{3} * input.width * input.height;
    memory.most_tensor_bytes = samples * sizeof(float);
    memory.spool_bytes += round_to_pages(samples);
    // One more tensor is being converted.
    zmq_bytes = kZmqBytes + kLeastZmqPeers * kZmqPeerBytes + (kLeastZmqPeers + 1) * memory.most_tensor_bytes;
  }
  overhead.buffer_bytes = workers * (worker_bytes + memory.decoding_bytes) + memory.spool_bytes + zmq_bytes +
                          options.most_connections() * (HttpServer::kBytesPerConnection + most_boxes * kBytesPerBox);
  const std::size_t least_bytes = overhead.bytes() + networks.bytes();
  if (least_bytes > limit.bytes || (limit.is_budget && overhead.earlier_peak_bytes > limit.bytes))
    refuse(networks, overhead, limit, zmq_bytes, models.plates.has_value());

  // Up to half of what is left goes to speed, and the rest to more peers, larger tensors and costlier pictures.
  std::size_t for_speed = (limit.bytes - least_bytes) / 2;
  std::size_t spare = limit.bytes - least_bytes - for_speed;
  for (Tenant& tenant : tenants) {
    tenant.spend(for_speed);
    tenant.model->choice = tenant.cost.dials;
    tenant.model->options.picture.input_size = tenant.runner->input_size();
  }
  spare += for_speed;
  if (zmq_bytes > 0) {
    const std::size_t peer_bytes = kZmqPeerBytes + memory.most_tensor_bytes;
    const std::size_t more_peers = std::min(spare / 2 / peer_bytes, kMostZmqPeers - kLeastZmqPeers);
    memory.most_zmq_peers = static_cast<int>(kLeastZmqPeers + more_peers);
    spare -= more_peers * peer_bytes;
    const std::size_t tensors = kLeastZmqPeers + more_peers + 1;
    const std::size_t wanted = std::max<std::size_t>(options.most_body_bytes, memory.most_tensor_bytes);
    const std::size_t growth = std::min(spare / 2 / tensors, wanted - memory.most_tensor_bytes);
    memory.most_tensor_bytes += growth;
    spare -= tensors * growth;
  }
  const std::size_t more_spool = std::min(spare / 8, kMostExtraSpoolBytes);
  memory.spool_bytes += more_spool;
  memory.decoding_bytes += std::min((spare - more_spool) / workers, kMostDecodingBytes);
  memory.decoding_bytes = std::min(memory.decoding_bytes, kMostDecodingBytes);
  return memory;
}

}  // namespace thimble::server
