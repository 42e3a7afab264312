// The ledger's rules, on engines whose options are a table.
#include "budget/ledger.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <deque>
#include <random>

#include "base/byte_size.h"
#include "engine/engine.h"
#include "model/network.h"
#include "support/errors.h"

namespace thimble::budget {
namespace {

using ::testing::HasSubstr;

// What all engines hold together.
struct Memory {
  void change(std::size_t from, std::size_t to) { peak_bytes = std::max(peak_bytes, bytes += to - from); }

  std::size_t bytes = 0;
  std::size_t peak_bytes = 0;
  int loads = 0;
};

// Option n has n + 1 MiB of weights and as much arena, and is quicker than the one before. One that `can_stream` has
// another, with no weights.
class TableEngine final : public engine::Engine, public engine::Executable {
 public:
  static constexpr int kOptions = 4;

  TableEngine(Ledger& ledger, Memory& memory, const std::string& name, std::optional<std::size_t> free_bytes = {})
      : network(name, {}, {}), memory_(memory), free_bytes_(free_bytes), tenant(ledger, network, *this) {
    tenant.offer(*this);
  }

  int level() const { return tenant.option().dials.band_level; }

  plan::Option option_at(plan::Dials dials) const override {
    const std::size_t bytes = (dials.band_level + 1) * kMiB;
    return {dials, 100.0 / (dials.band_level + 1), dials.streams ? 0 : bytes, bytes};
  }
  plan::Option smallest() const override { return option_at({.streams = can_stream}); }
  plan::Option smallest_resident() const override { return option_at({}); }
  std::optional<plan::Option> best_within(std::size_t bytes, double /*slack*/) const override {
    const int levels = static_cast<int>(std::min<std::size_t>(bytes / (2 * kMiB), kOptions));
    if (levels > 0) return option_at({levels - 1});
    return smallest().bytes() <= bytes ? std::optional(smallest()) : std::nullopt;
  }
  void prepare(const plan::Option& option) override {
    memory_.change(usage_.weight_bytes + usage_.arena_bytes, option.bytes());
    usage_ = {option.weight_bytes, option.arena_bytes};
    ++memory_.loads;
  }
  void release() override { memory_.change(std::exchange(usage_.arena_bytes, 0), 0); }
  engine::Usage usage() const override { return usage_; }
  std::string description() const override { return "abacus"; }
  std::optional<std::size_t> free_device_bytes() const override { return free_bytes_; }
  engine::PlanReport report(const plan::Option& /*option*/) const override { return {}; }
  const program::Program& program() const override { return program_; }

  // The ledger has no business with these.
  std::size_t heap_bytes() const override { std::abort(); }
  std::vector<plan::Option> frontier() const override { std::abort(); }
  void run(const engine::Run& /*run*/) override { std::abort(); }
  ops::TensorRef output(std::size_t /*index*/) const override { std::abort(); }
  std::unique_ptr<Executable> compile(program::Program /*program*/) override { std::abort(); }

  const model::Network network;
  bool can_stream = false;

 private:
  Memory& memory_;
  const std::optional<std::size_t> free_bytes_;
  engine::Usage usage_;
  const program::Program program_;

 public:
  Tenant tenant;
};

BudgetError refusal_of(FunctionRef<void()> work) {
  try {
    work();
  } catch (const BudgetError& error) {
    return error;
  }
  return {"nothing was refused", 0};
}

TEST(Ledger, StandingClaimsAddUpAndOfTheOthersTheLargestCounts) {
  Ledger ledger(20 * kMiB, Scope::objects);
  const Claim boxes(ledger, "boxes", Hold::standing, kMiB);
  const Claim crops(ledger, "crops", Hold::standing, 2 * kMiB);
  const Claim decoding(ledger, "decoding", Hold::in_turn, 4 * kMiB);
  {
    Claim saving(ledger, "saving", Hold::in_turn, 8 * kMiB);
    const Claim moved = std::move(saving);
    EXPECT_EQ(ledger.spare_bytes(), 9 * kMiB);
  }
  EXPECT_EQ(ledger.spare_bytes(), 13 * kMiB);
}

TEST(Ledger, TheFirstTenantLeavesTheNextItsSmallestAndThatGetsTheRest) {
  for (const auto& [mebibytes, first_level, second_level] :
       {std::tuple{4, 0, 0}, {7, 1, 0}, {10, 3, 0}, {13, 3, 1}, {100, 3, 3}}) {
    Ledger ledger(mebibytes * kMiB, Scope::objects);
    Memory memory;
    TableEngine first(ledger, memory, "first");
    const TableEngine second(ledger, memory, "second");
    first.tenant.prepare();
    EXPECT_EQ(std::pair(first.level(), second.level()), std::pair(first_level, second_level)) << mebibytes;
  }
}

TEST(Ledger, NoTenantIsMadeToStreamWhileAllCouldKeepTheirWeights) {
  for (const bool closes : {false, true}) {
    for (const auto& [mebibytes, streaming] : {std::pair{2, 2}, {3, 1}, {4, 0}, {5, 0}, {7, 0}}) {
      if (closes && mebibytes == 3) continue;
      Ledger ledger(mebibytes * kMiB, Scope::objects);
      Memory memory;
      TableEngine first(ledger, memory, "first");
      TableEngine second(ledger, memory, "second");
      first.can_stream = second.can_stream = true;
      closes ? ledger.close(/*speed_one_part_in=*/8) : ledger.choose();
      EXPECT_EQ(first.tenant.option().dials.streams + second.tenant.option().dials.streams, streaming) << mebibytes;
    }
  }
}

TEST(Ledger, ARefusalLoadsNothingAndNamesItsPartsAndABudgetThatWorks) {
  Memory memory;
  const auto run = [&](std::size_t budget_bytes) {
    Ledger ledger(budget_bytes, Scope::objects);
    TableEngine first(ledger, memory, "first.onnx");
    const TableEngine second(ledger, memory, "second.onnx");
    const Claim saving(ledger, "saving", Hold::in_turn, kMiB);
    Claim decoding(ledger, "decoding", Hold::in_turn);
    decoding.resize(3 * kMiB, "it is progressive");
    first.tenant.prepare();
  };
  const BudgetError refusal = refusal_of([&] { run(6 * kMiB); });
  EXPECT_STREQ(refusal.what(),
               "first.onnx does not fit the memory budget: it needs 7.2 MiB, and 6.0 MiB is allowed\n"
               "  weights 2.0 MiB, arena 2.0 MiB, decoding 3.0 MiB\n"
               "  it is progressive\n"
               "  the smallest budget that works is 7.25M");
  EXPECT_EQ(memory.loads, 0);
  EXPECT_NO_THROW(run(refusal.needed_bytes()));
}

TEST(Ledger, AChoiceStandsWhileItSuitsAndSurvivesARefusal) {
  Ledger ledger(9 * kMiB, Scope::objects);
  Memory memory;
  TableEngine engine(ledger, memory, "model");
  Claim decoding(ledger, "decoding", Hold::in_turn);
  const auto settle_with = [&](std::size_t bytes) {
    decoding.resize(bytes);
    engine.tenant.prepare();
    return std::pair(engine.level(), memory.loads);
  };
  EXPECT_EQ(settle_with(0), std::pair(3, 1));
  EXPECT_EQ(settle_with(kMiB), std::pair(3, 1));
  EXPECT_THROW(settle_with(8 * kMiB), BudgetError);
  EXPECT_EQ(settle_with(kMiB), std::pair(3, 1));
  EXPECT_EQ(settle_with(kMiB + 1), std::pair(2, 2));
  EXPECT_EQ(settle_with(kMiB), std::pair(2, 2)) << "one byte is not worth a new plan";
  EXPECT_EQ(settle_with(0), std::pair(3, 3));
}

TEST(Ledger, TheLimitHoldsEvenBetweenTwoChoices) {
  std::mt19937 random(1);
  for (int trial = 0; trial < 200; ++trial) {
    const std::size_t budget_bytes = (8 + random() % 20) * kMiB;
    Ledger ledger(budget_bytes, Scope::objects);
    Memory memory;
    std::deque<TableEngine> engines;
    while (engines.size() < 3) engines.emplace_back(ledger, memory, "model");
    Claim decoding(ledger, "decoding", Hold::in_turn);
    for (int picture = 0; picture < 20; ++picture) {
      decoding.resize(random() % (budget_bytes - 6 * kMiB));
      engines[random() % engines.size()].tenant.prepare();
      ASSERT_LE(memory.bytes + decoding.bytes(), budget_bytes);
      ASSERT_LE(memory.peak_bytes, budget_bytes);
    }
  }
}

TEST(Ledger, CopiesShareWeightsAndClosingLeavesTheRestToClaimsThatGrow) {
  Ledger ledger(23 * kMiB, Scope::objects);
  Memory memory;
  const TableEngine engine(ledger, memory, "model");
  const Claim boxes(ledger, "boxes", Hold::standing, kMiB);
  ledger.expect_copies(3);
  Claim peers(ledger, "peers", Hold::standing);
  EXPECT_EQ(ledger.spare_bytes(), (23 - 3 - (1 + 3)) * kMiB);
  ledger.close(/*speed_one_part_in=*/2);
  EXPECT_EQ(engine.level(), 2) << "each level costs 4 MiB, and half of the spare is 8";
  EXPECT_EQ(peers.grow({.unit_bytes = kMiB, .most_units = 100, .one_part_in = 2}), 4U);
  EXPECT_EQ(peers.grow({.unit_bytes = kMiB, .most_units = 3}), 3U);
  EXPECT_EQ(peers.grow({.unit_bytes = kMiB, .most_units = 100}), 1U);

  TableEngine later(ledger, memory, "other");
  ledger.close_with(later.network, {1});
  const Claim unrecorded(ledger, "decoding", Hold::standing, kGiB);
  later.tenant.prepare();
  EXPECT_EQ(later.level(), 1);
}

TEST(Ledger, ADeviceIsBoundedByItsBudgetAndByWhatItHasFree) {
  const auto refusal_with = [](std::size_t budget_bytes, std::size_t free_bytes) {
    Ledger ledger(budget_bytes, Scope::device);
    Memory memory;
    TableEngine engine(ledger, memory, "model", free_bytes);
    return std::string(refusal_of([&] { engine.tenant.prepare(); }).what());
  };
  EXPECT_THAT(refusal_with(kMiB, kGiB), HasSubstr("the memory budget on the abacus: it needs 2.0 MiB"));
  EXPECT_THAT(refusal_with(0, kMiB), HasSubstr("the memory of the abacus: it needs 2.0 MiB, and 1.0 MiB is free"));
  EXPECT_EQ(refusal_with(2 * kMiB, 2 * kMiB), "nothing was refused");
}

}  // namespace
}  // namespace thimble::budget
