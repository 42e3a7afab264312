// One ledger holds one budget. All who need memory write themselves into it, and it alone chooses and refuses.
//
// Theory of operation. Three things share the limit:
//
//   the footprint   code, graphs and stacks. It is measured, and again whenever a program has been compiled.
//   the claims      named sizes, such as "boxes" or "decoding". Standing claims add up. Of those that take turns,
//                   only the largest counts.
//   the tenants     networks. Each offers options that trade bytes for time.
//
// What the first two leave is the tenants' room. They choose in the order in which they came, and each takes its
// fastest option that leaves the later ones their smallest. If even the smallest do not fit, the ledger refuses, before
// any of them has loaded a weight, and names the budget at which they would. If all could keep their weights in
// memory, none is left so little that it must stream them.
//
// For example, `plates --budget 16M` on a photograph, in MiB:
//
//   limit 16 - footprint 6 - standing 0.4 ("boxes", "crops") - in turn 0.6 (the larger of "decoding" and "saving")
//   leaves 9. The reader's smallest option takes 1.5, so the detector takes its fastest within 7.5, which may be 5.2.
//   The reader then takes its fastest within 3.8.
//
// If the next picture is a progressive JPEG, "decoding" grows to 5 and the options no longer fit. The next settle()
// chooses again, and frees what shrinks before it loads what grows, so that the limit holds in between too.
//
// Threads cannot share an open ledger. A job with several closes it first: every choice is then final, later claims
// are not recorded, and a later tenant takes the option that was chosen for its network.
#pragma once

#include <cstddef>
#include <string>
#include <utility>
#include <vector>

#include "budget/claim.h"
#include "budget/limit.h"
#include "budget/refusal.h"
#include "budget/static_twin.h"
#include "budget/tenant.h"

namespace thimble::budget {

class Ledger {
 public:
  // `budget_bytes` is 0 for none. A cgroup's limit, or the device's free memory, holds in any case.
  Ledger(std::size_t budget_bytes, Scope scope, const StaticTwin& twin = {});
  Ledger(const Ledger&) = delete;
  Ledger& operator=(const Ledger&) = delete;

  bool has_budget() const { return budget_bytes_ > 0; }
  Scope scope() const { return scope_; }

  // Each has a stack.
  void add_worker_threads(int count);
  // All that is in the ledger so far will exist `copies` times, except for weights and graphs, which are shared.
  void expect_copies(std::size_t copies);
  // A refusal names the first network, unless it is given a `subject`. `advice` is a line for it.
  void describe_job(std::string subject, std::string advice);

  // So much of what is mapped will never be touched.
  void leave_uncharged(std::size_t bytes);
  // Measures now and never again, for a job whose claimed memory will be resident when it next compiles.
  void measure_for_good();

  // Gives each tenant its option, and loads nothing. Throws BudgetError.
  void choose();
  // Also loads them. While their options will do, it changes nothing and allocates nothing.
  void settle();

  // Chooses for the last time. Faster options may take one part in so many of spare_bytes(). Throws BudgetError.
  void close(std::size_t speed_one_part_in = 1);
  // Closes it with a choice made elsewhere, whatever the budget: for tests and benchmarks.
  void close_with(const model::Network& network, plan::Dials dials);
  bool is_closed() const { return is_closed_; }

  // These measure first, if that is due.
  const Limit& limit();
  // What the limit leaves over when every tenant has its smallest option.
  std::size_t spare_bytes();
  // The part of that which is left if no tenant streams its weights. Whoever takes more makes one do so.
  std::size_t spare_bytes_without_streaming();
  // Those smallest options and all else, part by part, for a caller that has more to add.
  Refusal draft_refusal();

  // These are as of the last choice.
  std::size_t expected_code_bytes() const { return footprint_.code_bytes - footprint_.idle_code_bytes; }
  std::size_t claimed_bytes() const { return last_claimed_bytes_; }
  std::size_t expected_peak_bytes() const { return expected_code_bytes() + claimed_bytes() + chosen_bytes(); }
  // The budget to ask for so that the tenants get `tenant_bytes`.
  std::size_t budget_for(std::size_t tenant_bytes) const;

 private:
  friend class Claim;
  friend class Tenant;

  void measure_if_due();
  std::size_t loaded_weight_bytes() const;
  std::vector<Tenant*> offering_tenants() const;
  const Claim* largest_turn() const;
  std::size_t sum_of_claims() const;
  std::size_t room_bytes() const;
  std::size_t smallest_bytes() const;
  std::size_t smallest_resident_bytes() const;
  std::size_t chosen_bytes() const;
  std::size_t unclaimed_bytes() const;
  bool choice_still_suits() const;
  void choose_within(std::size_t room);
  void share_spare_bytes();
  plan::Dials dials_of(const model::Network& network) const;
  [[noreturn]] void refuse();

  const std::size_t budget_bytes_;
  const Scope scope_;
  const StaticTwin twin_;
  std::string subject_;
  std::string advice_;

  std::vector<Claim*> claims_;
  std::vector<Tenant*> tenants_;
  std::size_t stack_bytes_ = 0;
  std::size_t uncharged_bytes_ = 0;

  bool is_measured_ = false;
  bool is_measured_for_good_ = false;
  Footprint footprint_;
  Limit limit_;

  std::size_t claimed_bytes_when_chosen_ = 0;
  std::size_t last_claimed_bytes_ = 0;
  double spare_per_arena_byte_ = 0;  // On a device.
  bool is_closed_ = false;
  std::vector<std::pair<const model::Network*, plan::Dials>> final_dials_;
};

}  // namespace thimble::budget
