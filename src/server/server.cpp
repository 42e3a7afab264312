#include "server/server.h"

#include <sys/prctl.h>
#include <sys/signalfd.h>

#include <csignal>
#include <thread>
#include <utility>

#include "base/system_limits.h"
#include "media/scratch_file.h"
#include "server/claims.h"
#include "server/http_server.h"
#include "server/idle_tls.h"
#include "server/worker.h"
#include "server/zmq_server.h"
#include "tasks/device.h"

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
class WorkerThreads {
 public:
  explicit WorkerThreads(Service& service) : service_(service) {}
  ~WorkerThreads() {
    service_.queue.close();
    for (std::thread& thread : threads_) thread.join();
  }

  void start(tasks::Worker& worker, std::size_t decoding_bytes) {
    const std::size_t number = threads_.size();
    post_gpu_use(service_, worker, number);
    threads_.emplace_back([=, this, &worker] { work_on(service_, worker, number, decoding_bytes); });
  }

 private:
  Service& service_;
  std::vector<std::thread> threads_;
};

bool is_local(std::string_view endpoint) {
  return !endpoint.starts_with("tcp://") || endpoint.starts_with("tcp://127.") || endpoint.starts_with("tcp://[::1]");
}

// Also passes the models' warnings on. It borrows from `worker`.
Catalogue catalogue_of(tasks::Worker& worker, const std::vector<std::string>& names, const Options& options) {
  const auto warn_of = [&](const tasks::DetectTask& task, std::span<const std::string> warnings) {
    for (const std::string& warning : warnings) options.warn(format("{}: {}", task.session().network().name, warning));
  };
  Catalogue catalogue{.has_plates = worker.plates.has_value(), .least_text_confidence = options.least_text_confidence};
  for (const tasks::DetectTask& task : worker.detectors) {
    warn_of(task, task.warnings());
    catalogue.detectors.push_back(
        {names[catalogue.detectors.size()], [&task](int class_index) { return task.names().name(class_index); }});
  }
  if (worker.plates) warn_of(worker.plates->detect_task(), worker.plates->warnings());
  return catalogue;
}

}  // namespace

void serve(Models models, const Options& options, const tasks::Settings& settings,
           FunctionRef<void(const Addresses&)> on_ready) {
  keep_heap_small();
  prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);  // Or a stack could take a huge page.
  const FileDescriptor stop = catch_stop_signals();
  // Clients that come while the models load wait in the kernel's queue.
  Listener listener = listen_on(options.host, options.port);
  if (!listener.is_loopback && options.api_key.empty())
    options.warn("anyone who can reach this port can use the server; --api-key limits that");
  if (!options.zmq_endpoint.empty()) load_zmq();

  tasks::Crew crew(settings, std::move(models.lineup), options.workers);
  const Catalogue catalogue = catalogue_of(crew.workers()[0], models.names, options);
  crew.describe_job("the server", catalogue.has_plates ? "it needs less with --no-plates" : "");
  crew.ledger().leave_uncharged(release_idle_tls());
  ProtocolClaims claims(crew, options);
  crew.share_out();
  claims.grow();
  crew.start();

  const std::uint64_t disk_bytes = std::max(kLeastDiskBytes, kBodiesOnDisk * options.most_body_bytes);
  const std::size_t host_budget_bytes = tasks::host_budget_bytes(settings);
  Service service{options,
                  catalogue,
                  host_budget_bytes,
                  settings.budget_bytes - host_budget_bytes,
                  {claims.spool_bytes(), disk_bytes, media::scratch_folder()}};
  Addresses addresses{listener.url, "", claims.most_zmq_peers(), claims.most_tensor_bytes()};
  HttpServer http(std::move(listener), service, claims.http_buffer_bytes());
  std::optional<ZmqServer> zmq;
  if (!options.zmq_endpoint.empty()) {
    addresses.zmq = zmq.emplace(service, claims.most_tensor_bytes(), claims.most_zmq_peers()).endpoint();
    if (!is_local(addresses.zmq))
      options.warn("Frigate's ZeroMQ protocol has no key, so anyone who can reach that port can use it");
  }
  WorkerThreads threads(service);
  for (tasks::Worker& worker : crew.workers()) threads.start(worker, crew.decoding_bytes());
  on_ready(addresses);
  http.run(stop.get());
}

}  // namespace thimble::server
