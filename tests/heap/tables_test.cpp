// What runs inside the measured process, against plain models of it.
#include <gtest/gtest.h>

#include <algorithm>
#include <map>
#include <memory>
#include <random>
#include <vector>

#include "base/pages.h"
#include "heap/core/route.h"
#include "heap/core/site_tree.h"
#include "heap/core/tally.h"
#include "heap/profile/record_reader.h"

namespace thimble::heap {
namespace {

TEST(BlockTable, AgreesWithAMap) {
  const auto live = std::make_unique<LiveMemory>();
  std::map<std::uintptr_t, std::uint64_t> model;
  std::mt19937_64 random(1);
  for (std::uint64_t step = 0; step < 100'000; ++step) {
    // Some are not aligned, and the regions 64 GiB apart want the same place in the shadow.
    const std::uintptr_t address = 8 * (1 + random() % 6000) + (random() % 2 << 20) + (random() % 2 << 36);
    const bool stays_small =
        address % 3 != 0 && !(model.contains(address) && model[address] > ShadowTable::kLargestBytes);
    const std::uint64_t bytes = stays_small ? random() % 1100 : 1025 + step;
    const auto found = model.find(address);
    const Lookup expected = found == model.end() ? Lookup::kAbsent : Lookup::kPresent;
    const bool inserts = random() % 5 < 3;
    Block old{};
    ASSERT_EQ(inserts ? live->blocks.insert(address, {bytes, 7}, old, live->pages) : live->blocks.remove(address, old),
              expected);
    if (found != model.end()) {
      ASSERT_EQ(std::uint64_t{old.bytes}, found->second);
      model.erase(found);
    }
    if (inserts) model[address] = bytes;
  }
  live->blocks.clear(live->pages);
  EXPECT_EQ(live->pages.held_bytes, 0);
}

TEST(RangeSet, AgreesWithASetOfPages) {
  const auto live = std::make_unique<LiveMemory>();
  std::map<std::uintptr_t, std::uint32_t> model;  // Each page's site.
  std::mt19937_64 random(2);
  for (int step = 0; step < 20'000; ++step) {
    const std::uintptr_t begin = random() % 5000;
    const std::uintptr_t end = begin + 1 + random() % (step % 50 == 0 ? 100 : 6);
    const std::map<std::uintptr_t, std::uint32_t> expected(model.lower_bound(begin), model.lower_bound(end));
    model.erase(model.lower_bound(begin), model.lower_bound(end));
    std::map<std::uintptr_t, std::uint32_t> found;
    const std::span<const MappedRange> ranges = live->mappings.isolate(begin, end, live->pages);
    for (const MappedRange& range : ranges) {
      for (std::uintptr_t page = range.begin; page < range.end; ++page) found[page] = range.tag.site;
    }
    ASSERT_EQ(found, expected);
    live->mappings.erase(ranges);
    if (random() % 2 == 0) continue;
    const auto site = static_cast<std::uint32_t>(random() % 2);
    ASSERT_TRUE(live->mappings.add({begin, end, {site}}, live->pages));
    for (std::uintptr_t page = begin; page < end; ++page) model[page] = site;
  }
  live->mappings.clear(live->pages);
}

class RecordTest : public ::testing::Test {
 protected:
  struct Clock {
    std::uint64_t now;
    std::uint64_t now_ns() const { return now; }
  };

  RecordTest() { record::lay_out(header(), record::kHasSites); }
  ~RecordTest() override { sites_->clear(); }

  record::Header& header() { return *pages_.as<record::Header>(); }
  Tally<Clock> at(std::uint64_t time_ns) { return Tally(header(), Clock{time_ns}); }

  std::uint32_t site_of(const std::vector<std::uintptr_t>& addresses) {
    CallStack stack;
    for (const std::uintptr_t address : addresses) stack.push(address);
    const std::vector<std::uint32_t> modules(stack.depth, record::kNoModule);
    const std::uint32_t known = sites_->find(stack);
    const std::uint32_t site = sites_->add(header(), stack, modules.data(), page_bytes());
    EXPECT_TRUE(known == SiteTree::kUnknown || known == site);
    return site;
  }

  // A location's index is its address.
  Record read() {
    return read_record("test", pages_.bytes(), [](const CodePlace& place) {
      const std::uint64_t address = place.return_address;
      return std::vector{static_cast<std::uint32_t>(address)};
    });
  }

  Pages pages_{std::size_t{65} << 20};
  std::unique_ptr<SiteTree> sites_ = std::make_unique<SiteTree>();
};

TEST_F(RecordTest, KnowsWhatEachSiteHeldAtThePeak) {
  std::mt19937_64 random(3);
  std::vector<std::pair<std::uint32_t, std::uint64_t>> blocks;
  std::map<std::uint32_t, std::uint64_t> held;
  std::map<std::uint32_t, std::uint64_t> held_at_peak;
  std::uint64_t live = 0;
  std::uint64_t peak = 0;
  for (int step = 0; step < 3000; ++step) {
    if (blocks.empty() || random() % 100 < (step % 1000 < 500 ? 60U : 42U)) {
      const auto [address, bytes] = blocks.emplace_back(1 + random() % 20, random() % 1000);
      at(step).allocate(bytes, site_of({address, 99}));
      held[address] += bytes;
      live += bytes;
    } else {
      std::swap(blocks[random() % blocks.size()], blocks.back());
      const auto [address, bytes] = blocks.back();
      blocks.pop_back();
      at(step).free(bytes, site_of({address, 99}));
      held[address] -= bytes;
      live -= bytes;
    }
    if (live > peak) std::tie(peak, held_at_peak) = std::tie(live, held);
    if (step % 25 != 0) continue;
    const Process process = read().process;
    ASSERT_EQ(process.totals.peak_bytes, peak);
    for (const Site& site : process.sites) {
      ASSERT_EQ(site.usage.peak_bytes, held_at_peak[site.stack.at(0)]) << "step " << step;
      ASSERT_EQ(site.usage.live_bytes, held[site.stack.at(0)]);
    }
  }
}

TEST_F(RecordTest, TheTimelineStaysBoundedAndKeepsABriefSpike) {
  constexpr std::uint64_t kHour = 3'600'000'000'000;
  at(0).allocate(1000, 0);
  at(kHour).allocate(50'000, 0);
  at(kHour + 1).free(50'000, 0);
  for (std::uint64_t hour = 2; hour < 100; ++hour) at(hour * kHour).allocate(1000, 0);
  at(100 * kHour).free(1000, 0);
  const Timeline timeline = read().process.timeline;
  EXPECT_LE(timeline.highest_bytes.size(), record::kIntervals);
  EXPECT_GE(timeline.highest_bytes.size(), record::kIntervals / 2);
  const std::size_t spike = kHour / timeline.interval_ns;
  EXPECT_EQ(timeline.highest_bytes[spike - 1], 1000);
  EXPECT_EQ(timeline.highest_bytes[spike], 51'000);
  EXPECT_EQ(timeline.last_bytes[spike], 1000);
  EXPECT_EQ(timeline.peak_ns, 99 * kHour);
}

TEST_F(RecordTest, EachStackHasOneSiteOfItsOwn) {
  std::mt19937_64 random(5);
  std::map<std::vector<std::uintptr_t>, std::uint32_t> model;
  for (int step = 0; step < 10'000; ++step) {
    std::vector<std::uintptr_t> stack(1 + random() % 7);
    for (std::uintptr_t& address : stack) address = 1 + random() % 3;
    ASSERT_EQ(site_of(stack), model.try_emplace(stack, model.size() + 1).first->second);
  }
}

TEST_F(RecordTest, StacksThatDoNotFitGoToTheOverflowRow) {
  header().sites.capacity = 3;
  for (std::uintptr_t address = 1; address <= 5; ++address) at(0).allocate(100, site_of({address}));
  const Record record = read();
  ASSERT_EQ(record.process.sites.size(), 3);
  EXPECT_TRUE(record.process.sites[0].stack.empty());
  EXPECT_EQ(record.process.sites[0].usage.peak_bytes, 300);
  EXPECT_EQ(record.not_seen.size(), 1);
}

TEST_F(RecordTest, DamageGivesAnErrorAndNeverACrash) {
  for (std::uintptr_t address = 1; address <= 5; ++address) at(address).allocate(100, site_of({address, 8, 9}));
  const std::uint64_t starts[] = {0, header().frames.offset, header().sites.offset};
  std::mt19937_64 random(4);
  int refused = 0;
  for (int round = 0; round < 1000; ++round) {
    std::byte& byte = pages_.data()[starts[round % 3] + random() % sizeof(record::Header)];
    const std::byte intact = std::exchange(byte, std::byte{0xff});
    try {
      read();
    } catch (const std::runtime_error&) {
      ++refused;
    }
    byte = intact;
  }
  EXPECT_GT(refused, 50);
}

}  // namespace
}  // namespace thimble::heap
