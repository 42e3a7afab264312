// The camera service: one thread runs every camera's networks and decides, and others decode, deliver and serve the
// page.
//
//   cameras --FrameFeed--> Lookout: gate, Eyes, Narrator --> PostOffice --> an Outbox for each output
//                             |                                                    |
//                             +--> Board <---------------- Page <------------- Record
//
// All of them are written into one ledger before the first frame is decoded.
#pragma once

#include <atomic>
#include <memory>
#include <span>
#include <vector>

#include "watch/config/allow_list.h"
#include "watch/lookout.h"
#include "watch/outputs/post_office.h"
#include "watch/page/page.h"

namespace thimble::watch {

// Checks all that can be without a camera, a socket or a write: the models, their classes, the list and the record.
// Returns the warnings, or throws.
std::vector<std::string> check_config(const Config& config, const Log& log);

class Service {
 public:
  // Asks the cameras for their headers, and loads the networks. It borrows `stop`, which ends every source and may be
  // set by a signal handler. Throws Error, or BudgetError with the budget that does for all.
  Service(Config config, const Log& log, const std::atomic<bool>& stop);
  ~Service();

  // Files come first, one at a time, and then all cameras together. It returns when all have ended, or when
  // `goes_on`, which is asked a few times a second, says no.
  void run(FunctionRef<bool()> goes_on);
  bool has_source_failed() const { return has_source_failed_; }

  // Takes the new layouts, gates, rules and list. False, with nothing changed, if other things differ too. If it
  // throws, nothing has changed either.
  bool reconfigure(const Config& config);

  // Waits so long at most for what is still queued.
  PostOffice::Ending close(double seconds);

 private:
  struct Camera {
    streams::Source source;
    std::optional<streams::Source> large;
    bool is_live = false;
    std::unique_ptr<Lookout> lookout;
  };

  void open_cameras();
  streams::FeedPurpose purpose() const;
  streams::StreamJob survey();
  bool play(const std::vector<std::size_t>& cameras, FunctionRef<bool()> goes_on);
  void take_round(std::span<const streams::Event> round, const std::vector<std::size_t>& cameras);
  void handle(const streams::Event& event, Camera& camera);
  void post_gpu_use();
  void do_chores();

  Config config_;
  const Log log_;
  const std::atomic<bool>& stop_;
  const tasks::Context context_;
  const std::shared_ptr<Board> board_;
  budget::Claim cameras_claim_, outputs_claim_, list_claim_, page_claim_;
  std::vector<std::unique_ptr<Eyes>> eyes_;
  std::optional<AllowListFile> list_;
  std::optional<PostOffice> post_;
  std::optional<Page> page_;
  std::optional<streams::StreamBudget> budget_;
  const Lookout::Office office_;
  std::vector<Camera> cameras_;
  Clock::time_point next_chores_;
  bool has_source_failed_ = false;
};

}  // namespace thimble::watch
