// Gives each event its id, and hands it to standard output, the record, and the outputs whose rules it meets.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "watch/board.h"
#include "watch/outputs/outbox.h"
#include "watch/outputs/record.h"

namespace thimble::watch {

class PostOffice {
 public:
  // What it can come to hold, and its threads.
  static std::size_t memory_bytes(const Config& config);
  static int threads(const Config& config) { return static_cast<int>(config.outputs.size()) + (config.record ? 2 : 1); }

  // Opens the record, and starts to connect.
  PostOffice(const Config& config, const std::shared_ptr<Board>& board, const Log& log);

  void set_rules(std::vector<Rule> rules) { rules_ = std::move(rules); }
  void post(Event event);
  void wait_for_room() const;

  // Null if there is none.
  const std::shared_ptr<Record>& record() const { return record_; }
  std::span<const std::unique_ptr<Outbox>> outboxes() const { return outboxes_; }

  struct Ending {
    bool has_delivered_all = true;
    bool has_stuck_thread = false;  // See Outbox::finish().
  };
  Ending close(double seconds);

 private:
  const Log log_;
  std::vector<Rule> rules_;
  std::shared_ptr<Record> record_;
  // Those of the configuration, then standard output, and then perhaps the record.
  std::vector<std::unique_ptr<Outbox>> outboxes_;
  const std::size_t configured_;
  std::uint64_t run_ = 0;
  std::uint64_t count_ = 0;
};

}  // namespace thimble::watch
