// A network's place in a ledger. Unlike a claim it has no one size: it offers options, and the ledger picks.
#pragma once

#include <cstddef>
#include <optional>

#include "plan/option.h"

namespace thimble::engine {
class Engine;
class Executable;
}  // namespace thimble::engine

namespace thimble::model {
struct Network;
}

namespace thimble::budget {

class Ledger;

// It borrows all that it is given.
class Tenant {
 public:
  Tenant(Ledger& ledger, const model::Network& network, engine::Engine& engine);
  Tenant(const Tenant&) = delete;
  Tenant& operator=(const Tenant&) = delete;
  ~Tenant();

  // Frees the arena, and takes back the last offer.
  void withdraw();
  // Makes `executable` the one whose options count.
  void offer(engine::Executable& executable);
  // Says what all of its owner's executables take on the heap, whenever there is a new one.
  void note_programs(std::size_t heap_bytes);

  // Has the ledger make room, and loads what it chose. While the present option will do, this allocates nothing.
  // Throws BudgetError, and then leaves all as it was.
  void prepare();

  // As of the last Ledger::choose() or prepare().
  const plan::Option& option() const { return option_; }

 private:
  friend class Ledger;

  // Weights once, and an arena for each copy.
  std::size_t cost_of(const plan::Option& option) const { return option.weight_bytes + copies_ * option.arena_bytes; }
  std::optional<plan::Option> best_within(std::size_t bytes, double slack) const;
  std::optional<plan::Option> best_for_one(std::size_t bytes, double slack) const;
  void release();
  void load();
  void allow_spare_bytes();

  Ledger& ledger_;
  const model::Network& network_;
  engine::Engine& engine_;
  engine::Executable* executable_ = nullptr;
  std::size_t program_bytes_ = 0;
  std::size_t copies_ = 1;
  plan::Option option_;
  bool is_loaded_ = false;
};

}  // namespace thimble::budget
