#include "budget/ledger.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/byte_size.h"
#include "base/error.h"
#include "base/pages.h"
#include "base/thread_pool.h"
#include "engine/engine.h"
#include "model/network.h"

namespace thimble::budget {
namespace {

// How much slower than the fastest an option may be for the sake of memory. The cost model cannot tell apart options
// that are closer than the first.
constexpr double kSlackWithBudget = 0.003;
constexpr double kSlackWithoutBudget = 0.03;
// When the claims have shrunk by this much, a faster option may fit.
constexpr std::size_t kWorthChoosingAgainBytes = 512 * kKiB;
// Two starts of the same command differ by this much at most, because of address randomisation.
constexpr std::size_t kVariationBytes = 96 * kKiB;
constexpr std::size_t kBudgetStepBytes = 256 * kKiB;
// More than any job has, so that a claim that is made for one picture allocates nothing.
constexpr std::size_t kUsualMostClaims = 16;
// A report takes about 50 bytes for each row of the program, which nobody has claimed.
constexpr int kMostRowsToExplain = 16'384;

std::size_t minus_or_zero(std::size_t bytes, std::size_t taken) { return bytes - std::min(bytes, taken); }

// What the user can change about a network that is too large.
void explain(const engine::PlanReport& plan, Refusal& refusal) {
  if (!plan.holders.empty()) {
    const engine::LayerReport& layer = plan.layers[plan.timeline[plan.peak_moment].layer];
    refusal.notes.push_back(format("the arena is fullest at \"{}\" ({}); {} of it is \"{}\"", layer.name,
                                   layer.operators, format_byte_size(plan.holders[0].bytes), plan.holders[0].tensor));
  }
  const bool is_packed = plan.shared_weight_bytes > 0 || plan.read_bytes > 0;
  if (!is_packed && refusal.limit.device.empty() &&
      plan.weight_bytes > minus_or_zero(refusal.needed_bytes, refusal.limit.bytes))
    refusal.notes.emplace_back("a packed model need not keep its weights in memory; see `thimble pack`");
  if (plan.threads > 2)
    refusal.notes.push_back(
        format("each of the {} threads has a stack and a workspace, so fewer need less", plan.threads));
}

}  // namespace

Ledger::Ledger(std::size_t budget_bytes, Scope scope, const StaticTwin& twin)
    : budget_bytes_(budget_bytes), scope_(scope), twin_(twin) {
  THIMBLE_CHECK(!twin.is_running || (scope == Scope::process && budget_bytes < kTightBudgetBytes));
  claims_.reserve(kUsualMostClaims);
}

void Ledger::add_worker_threads(int count) {
  if (!is_closed_) stack_bytes_ += count * round_to_pages(ThreadPool::kResidentBytesPerWorker);
}

void Ledger::expect_copies(std::size_t copies) {
  THIMBLE_CHECK(copies >= 1 && !is_closed_ && !is_measured_for_good_);
  is_measured_ = false;
  stack_bytes_ *= copies;
  for (Claim* claim : claims_) claim->copies_ *= copies;
  for (Tenant* tenant : tenants_) tenant->copies_ *= copies;
}

void Ledger::describe_job(std::string subject, std::string advice) {
  subject_ = std::move(subject);
  advice_ = std::move(advice);
}

void Ledger::measure_if_due() {
  if (is_measured_) return;
  // How much of an arena is resident is not known, so none may exist.
  for (Tenant* tenant : tenants_) tenant->release();
  const std::size_t weight_bytes = loaded_weight_bytes();
  is_measured_ = true;
  if (scope_ == Scope::device) {
    if (tenants_.empty()) return;
    const engine::Engine& engine = tenants_[0]->engine_;
    limit_ = device_limit(budget_bytes_, engine.description(), engine.free_device_bytes().value(), weight_bytes);
    return;
  }
  const bool sees_process = scope_ == Scope::process;
  footprint_ = sees_process ? measure_process(weight_bytes) : Footprint();
  footprint_.code_bytes = minus_or_zero(footprint_.code_bytes, uncharged_bytes_) + stack_bytes_;
  footprint_.idle_code_bytes = minus_or_zero(footprint_.idle_code_bytes, uncharged_bytes_);
  if (twin_.is_running) footprint_.earlier_peak_bytes = std::max(footprint_.earlier_peak_bytes, twin_.launch_bytes);
  for (const Tenant* tenant : tenants_) {
    footprint_.code_bytes += (tenant->copies_ - 1) * tenant->program_bytes_;
    if (!sees_process) footprint_.code_bytes += model::heap_bytes(tenant->network_.graph) + tenant->program_bytes_;
  }
  limit_ = host_limit(budget_bytes_, footprint_.code_bytes + weight_bytes);
}

void Ledger::leave_uncharged(std::size_t bytes) {
  THIMBLE_CHECK(!is_closed_ && !is_measured_for_good_);
  uncharged_bytes_ = bytes;
  is_measured_ = false;
}

void Ledger::measure_for_good() {
  THIMBLE_CHECK(scope_ != Scope::device && !is_closed_);
  is_measured_ = false;
  measure_if_due();
  is_measured_for_good_ = true;
}

std::size_t Ledger::loaded_weight_bytes() const {
  std::size_t bytes = 0;
  for (const Tenant* tenant : tenants_) bytes += tenant->engine_.usage().weight_bytes;
  return bytes;
}

std::vector<Tenant*> Ledger::offering_tenants() const {
  std::vector<Tenant*> offering = tenants_;
  std::erase_if(offering, [](const Tenant* tenant) { return tenant->executable_ == nullptr; });
  return offering;
}

const Claim* Ledger::largest_turn() const {
  const Claim* largest = nullptr;
  for (const Claim* claim : claims_) {
    if (claim->hold_ == Hold::in_turn && (largest == nullptr || claim->bytes_ > largest->bytes_)) largest = claim;
  }
  return largest;
}

std::size_t Ledger::sum_of_claims() const {
  const Claim* const turn = largest_turn();
  std::size_t bytes = 0;
  for (const Claim* claim : claims_) {
    if (claim->hold_ == Hold::standing || claim == turn) bytes += claim->copies_ * claim->bytes_;
  }
  return bytes;
}

std::size_t Ledger::room_bytes() const {
  return minus_or_zero(limit_.bytes, footprint_.code_bytes + sum_of_claims() + twin_.forgone_bytes(limit_.bytes));
}

std::size_t Ledger::smallest_bytes() const {
  std::size_t bytes = 0;
  for (const Tenant* tenant : offering_tenants()) bytes += tenant->cost_of(tenant->executable_->smallest());
  return bytes;
}

std::size_t Ledger::smallest_resident_bytes() const {
  std::size_t bytes = 0;
  for (const Tenant* tenant : offering_tenants()) bytes += tenant->cost_of(tenant->executable_->smallest_resident());
  return bytes;
}

std::size_t Ledger::chosen_bytes() const {
  std::size_t bytes = 0;
  for (const Tenant* tenant : tenants_) bytes += tenant->executable_ != nullptr ? tenant->cost_of(tenant->option_) : 0;
  return bytes;
}

std::size_t Ledger::unclaimed_bytes() const { return minus_or_zero(room_bytes(), chosen_bytes()); }

const Limit& Ledger::limit() {
  measure_if_due();
  return limit_;
}

std::size_t Ledger::spare_bytes() {
  measure_if_due();
  return minus_or_zero(room_bytes(), smallest_bytes());
}

std::size_t Ledger::spare_bytes_without_streaming() {
  measure_if_due();
  return minus_or_zero(room_bytes(), smallest_resident_bytes());
}

std::size_t Ledger::budget_for(std::size_t tenant_bytes) const {
  const std::size_t bytes = footprint_.code_bytes + last_claimed_bytes_ + tenant_bytes;
  const std::size_t variation = scope_ == Scope::device ? 0 : kVariationBytes;
  return round_up(twin_.budget_for(std::max(bytes, footprint_.earlier_peak_bytes) + variation), kBudgetStepBytes);
}

void Ledger::choose_within(std::size_t room) {
  last_claimed_bytes_ = sum_of_claims();
  if (limit_.kind == Limit::Kind::budget && footprint_.earlier_peak_bytes > limit_.bytes) refuse();
  const std::vector<Tenant*> tenants = offering_tenants();
  // Finding the smallest option takes time, and a lone tenant never needs to.
  std::vector<plan::Option> options(tenants.size());
  const bool must_share = tenants.size() > 1 && limit_.kind != Limit::Kind::none;
  const bool must_stream = must_share && smallest_resident_bytes() > room;
  for (std::size_t i = 1; i < tenants.size() && must_share; ++i) {
    options[i] = must_stream ? tenants[i]->executable_->smallest() : tenants[i]->executable_->smallest_resident();
    room = minus_or_zero(room, tenants[i]->cost_of(options[i]));
  }
  const double slack = scope_ == Scope::device ? 0 : (has_budget() ? kSlackWithBudget : kSlackWithoutBudget);
  for (std::size_t i = 0; i < tenants.size(); ++i) {
    room += tenants[i]->cost_of(options[i]);
    const std::optional<plan::Option> best = tenants[i]->best_within(room, slack);
    if (!best) refuse();
    options[i] = *best;
    room -= tenants[i]->cost_of(*best);
  }

  for (std::size_t i = 0; i < tenants.size(); ++i) {
    if (options[i].dials != tenants[i]->option_.dials) tenants[i]->release();
    tenants[i]->option_ = options[i];
  }
  claimed_bytes_when_chosen_ = last_claimed_bytes_;
  if (scope_ == Scope::device) share_spare_bytes();
}

// In proportion to the arenas, since what a batch takes is more of them.
void Ledger::share_spare_bytes() {
  double arenas = 0;
  for (const Tenant* tenant : offering_tenants()) arenas += 1.0 * tenant->copies_ * tenant->option_.arena_bytes;
  spare_per_arena_byte_ = static_cast<double>(unclaimed_bytes()) / std::max(arenas, 1.0);
  for (Tenant* tenant : offering_tenants()) tenant->allow_spare_bytes();
}

void Ledger::choose() {
  THIMBLE_CHECK(!is_closed_);
  measure_if_due();
  choose_within(room_bytes());
}

bool Ledger::choice_still_suits() const {
  const auto is_ready = [](const Tenant* tenant) { return tenant->is_loaded_ || tenant->executable_ == nullptr; };
  if (!is_measured_ || !std::ranges::all_of(tenants_, is_ready)) return false;
  if (limit_.kind == Limit::Kind::none) return true;
  return chosen_bytes() <= room_bytes() && sum_of_claims() + kWorthChoosingAgainBytes > claimed_bytes_when_chosen_;
}

void Ledger::settle() {
  last_claimed_bytes_ = sum_of_claims();
  if (choice_still_suits()) return;
  choose();
  // A tenant holds its old weights until it loads, so those that give some back go first.
  for (const bool may_grow : {false, true}) {
    for (Tenant* tenant : offering_tenants()) {
      const bool grows = tenant->option_.weight_bytes > tenant->engine_.usage().weight_bytes;
      if (!tenant->is_loaded_ && (may_grow || !grows)) tenant->load();
    }
  }
}

void Ledger::close(std::size_t speed_one_part_in) {
  THIMBLE_CHECK(!is_closed_ && speed_one_part_in >= 1);
  const std::size_t resident_spare = spare_bytes_without_streaming();
  const std::size_t spare = smallest_resident_bytes() <= room_bytes() ? resident_spare : spare_bytes();
  choose_within(room_bytes() - spare + spare / speed_one_part_in);
  for (const Tenant* tenant : offering_tenants()) close_with(tenant->network_, tenant->option_.dials);
  is_closed_ = true;
}

void Ledger::close_with(const model::Network& network, plan::Dials dials) {
  final_dials_.emplace_back(&network, dials);
  is_closed_ = true;
}

plan::Dials Ledger::dials_of(const model::Network& network) const {
  const auto found = std::ranges::find_if(final_dials_, [&](const auto& entry) { return entry.first == &network; });
  THIMBLE_CHECK(found != final_dials_.end());
  return found->second;
}

Refusal Ledger::draft_refusal() {
  measure_if_due();
  last_claimed_bytes_ = sum_of_claims();
  const std::vector<Tenant*> tenants = offering_tenants();
  Refusal refusal{.subject = subject_.empty() && !tenants.empty() ? tenants[0]->network_.name : subject_,
                  .limit = limit_,
                  .needed_bytes = budget_for(smallest_bytes())};
  refusal.add_part("code and graph", footprint_.code_bytes);
  for (const Tenant* tenant : tenants) {
    const plan::Option smallest = tenant->executable_->smallest();
    refusal.add_part("weights", smallest.weight_bytes);
    refusal.add_part("arena", tenant->copies_ * smallest.arena_bytes);
  }
  const Claim* const turn = largest_turn();
  for (const Claim* claim : claims_) {
    if (claim->hold_ == Hold::in_turn && claim != turn) continue;
    refusal.add_part(claim->name_, claim->copies_ * claim->bytes_);
    if (!claim->note_.empty()) refusal.notes.push_back(claim->note_);
  }
  if (footprint_.earlier_peak_bytes > footprint_.code_bytes + last_claimed_bytes_ + smallest_bytes())
    refusal.notes.push_back(format("starting and loading take {}", format_byte_size(footprint_.earlier_peak_bytes)));
  if (twin_.is_running && refusal.needed_bytes >= kTightBudgetBytes) {
    refusal.notes.push_back(format("from {} on, the C library is shared, which adds {}",
                                   as_flag_value(kTightBudgetBytes), format_byte_size(twin_.saved_bytes)));
  }
  return refusal;
}

void Ledger::refuse() {
  Refusal refusal = draft_refusal();
  if (const std::vector<Tenant*> tenants = offering_tenants(); !tenants.empty()) {
    const engine::Executable& first = *tenants[0]->executable_;
    if (first.program().buffers.table_rows() <= kMostRowsToExplain) explain(first.report(first.smallest()), refusal);
  }
  if (!advice_.empty()) refusal.notes.push_back(advice_);
  // Others may free some of a cgroup or a device before the next attempt.
  if (limit_.kind != Limit::Kind::budget && !is_measured_for_good_) is_measured_ = false;
  budget::refuse(refusal);
}

}  // namespace thimble::budget
