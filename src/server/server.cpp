#include "server/server.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <csignal>
#include <deque>
#include <thread>
#include <utility>

#include "base/system_limits.h"
#include "media/scratch_file.h"
#include "server/http_server.h"
#include "server/memory_plan.h"
#include "server/worker.h"
#include "server/zmq_server.h"

namespace thimble::server {
namespace {

// Bounds the files of waiting pictures, which count as memory where the folder is a tmpfs.
constexpr std::uint64_t kBodiesOnDisk = 8;
constexpr std::uint64_t kLeastDiskBytes = 256 * kMiB;

// Threads that start later inherit the mask, so the signals arrive only here.
FileDescriptor catch_stop_signals() {
  std::signal(SIGPIPE, SIG_IGN);
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  FileDescriptor descriptor(signalfd(-1, &signals, SFD_CLOEXEC));
  if (descriptor.get() < 0) fail_with_errno("catch", "signals");
  return descriptor;
}

// The workers' threads, which end before anything that their jobs refer to.
class Crew {
 public:
  explicit Crew(JobQueue& queue) : queue_(queue) {}
  ~Crew() {
    queue_.close();
    for (std::thread& thread : threads_) thread.join();
  }

  void start(Worker& worker, std::size_t decoding_bytes) {
    threads_.emplace_back([this, &worker, decoding_bytes] { worker.serve(queue_, decoding_bytes); });
  }

 private:
  JobQueue& queue_;
  std::vector<std::thread> threads_;
};

bool is_local(std::string_view endpoint) {
  return !endpoint.starts_with("tcp://") || endpoint.starts_with("tcp://127.") || endpoint.starts_with("tcp://[::1]");
}

}  // namespace

void serve(Models models, const Catalogue& catalogue, const Options& options, const pipeline::Settings& settings,
           FunctionRef<void(const Addresses&)> on_ready) {
  keep_heap_small();
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // Or a stack could take a huge page.
  const FileDescriptor stop = catch_stop_signals();
  // Clients that come while the models load wait in the kernel's queue.
  Listener listener = listen_on(options.host, options.port);
  if (!listener.is_loopback && options.api_key.empty())
    options.warn("anyone who can reach this port can use the server; --api-key limits that");
  if (!options.zmq_endpoint.empty()) load_zmq();

  const MemoryPlan memory = plan_memory(models, options, settings);
  // Compiling takes memory for a moment, so all of it comes before the first weights.
  std::deque<Worker> workers;
  for (int i = 0; i < options.workers; ++i) workers.emplace_back(models, memory.worker_settings);
  for (Worker& worker : workers) worker.warm_up();

  const std::uint64_t disk_bytes = std::max(kLeastDiskBytes, kBodiesOnDisk * options.most_body_bytes);
  Service service{options, catalogue, settings.budget_bytes, {memory.spool_bytes, disk_bytes, media::scratch_folder()}};
  Addresses addresses{listener.url, "", memory.most_zmq_peers, memory.most_tensor_bytes};
  HttpServer http(std::move(listener), service);
  std::optional<ZmqServer> zmq;
  if (!options.zmq_endpoint.empty()) {
    addresses.zmq = zmq.emplace(service, memory.most_tensor_bytes, memory.most_zmq_peers).endpoint();
    if (!is_local(addresses.zmq))
      options.warn("Frigate's ZeroMQ protocol has no key, so anyone who can reach that port can use it");
  }
  Crew crew(service.queue);
  for (Worker& worker : workers) crew.start(worker, memory.decoding_bytes);
  on_ready(addresses);
  http.run(stop.get());
}

}  // namespace thimble::server
