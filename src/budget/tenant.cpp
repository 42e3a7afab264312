#include "budget/tenant.h"

#include "base/error.h"
#include "budget/ledger.h"
#include "engine/engine.h"

namespace thimble::budget {
namespace {

// They find the best offer to within 1/128 of the room.
constexpr int kBisections = 8;

}  // namespace

Tenant::Tenant(Ledger& ledger, const model::Network& network, engine::Engine& engine)
    : ledger_(ledger), network_(network), engine_(engine) {
  if (!ledger_.is_closed()) ledger_.tenants_.push_back(this);
}

Tenant::~Tenant() { std::erase(ledger_.tenants_, this); }

void Tenant::withdraw() {
  release();
  executable_ = nullptr;
}

void Tenant::offer(engine::Executable& executable) {
  withdraw();
  executable_ = &executable;
}

void Tenant::note_programs(std::size_t heap_bytes) {
  program_bytes_ = heap_bytes;
  if (!ledger_.is_closed() && !ledger_.is_measured_for_good_) ledger_.is_measured_ = false;
}

void Tenant::prepare() {
  THIMBLE_CHECK(executable_ != nullptr);
  if (!ledger_.is_closed()) return ledger_.settle();
  if (is_loaded_) return;
  option_ = executable_->option_at(ledger_.dials_of(network_));
  load();
}

// An executable knows of one arena. Where there are more, the bytes to offer it are found by bisection.
std::optional<plan::Option> Tenant::best_within(std::size_t bytes, double slack) const {
  std::optional<plan::Option> option = executable_->best_within(bytes, slack);
  if (!option || cost_of(*option) <= bytes) return option;
  plan::Option best = executable_->smallest();
  if (cost_of(best) > bytes) return std::nullopt;
  std::size_t low = 0;
  std::size_t high = option->bytes();
  for (int step = 1; step < kBisections; ++step) {
    const std::size_t offered = low + (high - low) / 2;
    option = executable_->best_within(offered, slack);
    if (option && cost_of(*option) > bytes) {
      high = option->bytes();
      continue;
    }
    if (option && option->time_ns < best.time_ns) best = *option;
    low = offered;
  }
  return best;
}

void Tenant::release() {
  is_loaded_ = false;
  engine_.release();
}

void Tenant::load() {
  executable_->prepare(option_);
  is_loaded_ = true;
}

}  // namespace thimble::budget
