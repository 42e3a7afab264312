// Workers that run the same networks side by side in one budget, as a server's do. They share the weights, and each
// has its own threads and arenas.
//
// The budget is shared out once, before anything is loaded, and no size changes afterwards. So only the first worker
// is made at once, and stands in the ledger for all; the others are made when it is known that they fit:
//
//   Crew crew(settings, lineup, 4);
//   Claim connections(crew.ledger(), ...);  // The caller's own claims.
//   crew.share_out();                       // Or a refusal.
//   connections.grow(...);
//   crew.start();                           // Pictures get the rest.
#pragma once

#include <cstddef>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "tasks/gpu_use.h"
#include "tasks/plates/plates.h"

namespace thimble::tasks {

// The networks that every worker runs.
struct Lineup {
  struct Detector {
    model::NetworkPtr network;
    DetectOptions options;
  };
  struct Plates {
    PlateNetworks networks;
    PlateOptions options;
  };

  std::vector<Detector> detectors;
  std::optional<Plates> plates;
};

// For one thread at a time.
struct Worker {
  // Compiles the networks, each for one input size, and loads nothing.
  Worker(const Context& context, const Lineup& lineup);

  // The tasks that take whole pictures.
  std::vector<DetectTask*> all_detectors();
  GpuUse gpu_use();

  std::deque<DetectTask> detectors;
  std::optional<PlateTask> plates;
};

class Crew {
 public:
  // `settings` cover all workers together, which divide its threads.
  Crew(const Settings& settings, Lineup lineup, int workers);

  budget::Ledger& ledger() const { return context_.ledger(); }
  // As Ledger's, for the GPU's too.
  void describe_job(const std::string& subject, const std::string& advice);
  // Only the first until start().
  std::deque<Worker>& workers() { return workers_; }
  // The most results of one picture.
  std::size_t most_detections();

  // Closes the ledger. Up to half of what is spare goes to faster plans. Throws BudgetError.
  void share_out();
  // Makes the other workers, and has each run its networks once, so that the first picture is as quick as any.
  void start();

  // What each worker has for PictureTask::decoding_bytes(). The caller must turn away a picture that needs more.
  std::size_t decoding_bytes() const { return decoding_claim_.bytes(); }

 private:
  void claim_device();

  const Context context_;
  const Lineup lineup_;
  const int count_;
  std::deque<Worker> workers_;
  budget::Claim workers_claim_;
  budget::Claim decoding_claim_;
};

}  // namespace thimble::tasks
