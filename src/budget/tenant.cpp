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
  if (ledger_.scope() == Scope::device) allow_spare_bytes();
  load();
}

// Where a cgroup leaves no room to cache the file, every run would wait for the disk, so streaming is the last resort.
std::optional<plan::Option> Tenant::best_for_one(std::size_t bytes, double slack) const {
  const std::optional<plan::Option> best = executable_->best_within(bytes, slack);
  if (!best || !best->dials.streams || ledger_.limit_.cache_bytes == SIZE_MAX) return best;
  // The Winograd copies that such a plan reads can come to as much again as the weights.
  if (ledger_.limit_.cache_bytes >= 2 * executable_->smallest_resident().weight_bytes) return best;
  const std::optional<plan::Option> resident = executable_->best_resident_within(bytes, slack);
  return resident ? resident : best;
}

// An executable knows of one arena. Where there are more, the bytes to offer it are found by bisection.
std::optional<plan::Option> Tenant::best_within(std::size_t bytes, double slack) const {
  std::optional<plan::Option> option = best_for_one(bytes, slack);
  if (!option || cost_of(*option) <= bytes) return option;
  plan::Option best = executable_->smallest_resident();
  if (cost_of(best) > bytes) best = executable_->smallest();
  if (cost_of(best) > bytes) return std::nullopt;
  std::size_t low = 0;
  std::size_t high = option->bytes();
  for (int step = 1; step < kBisections; ++step) {
    const std::size_t offered = low + (high - low) / 2;
    option = best_for_one(offered, slack);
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

void Tenant::allow_spare_bytes() {
  engine_.allow_spare_bytes(
      static_cast<std::size_t>(ledger_.spare_per_arena_byte_ * static_cast<double>(option_.arena_bytes)));
}

void Tenant::load() {
  executable_->prepare(option_);
  is_loaded_ = true;
}

}  // namespace thimble::budget
