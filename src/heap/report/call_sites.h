// A record has a row for each whole stack. People think in call sites: the lines that the stacks are blamed on.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "heap/profile/profile.h"
#include "heap/report/blame.h"
#include "heap/report/labels.h"

namespace thimble::heap {

enum class Pool { kHeap, kMappings };

// One figure of the sites of the heap, or of the mappings.
struct Measure {
  using Figure = std::uint64_t Usage::*;

  constexpr Measure(Figure figure_of_usage, Pool of_pool = Pool::kHeap, Figure less_figure = nullptr)
      : figure(figure_of_usage), pool(of_pool), less(less_figure) {}

  std::int64_t of(const Usage& usage) const {
    return static_cast<std::int64_t>(usage.*figure - (less != nullptr ? usage.*less : 0));
  }
  const std::vector<Site>& sites_of(const Process& process) const {
    return pool == Pool::kHeap ? process.sites : process.mapping_sites;
  }

  Figure figure;
  Pool pool;
  Figure less;  // Subtracted, if set.
};

inline constexpr Measure kHeapGrowth = {&Usage::later_bytes, Pool::kHeap, &Usage::earlier_bytes};
inline constexpr Measure kMappingGrowth = {&Usage::later_bytes, Pool::kMappings, &Usage::earlier_bytes};

struct CallPath {
  std::span<const std::uint32_t> callers;  // Innermost first.
  const Usage* usage;
};

struct CallSite {
  std::string function;
  std::string place;
  std::string callee;  // The library function that it called, if that is the same on all paths.
  Usage usage;
  std::vector<CallPath> paths;
};

enum class Grouping { kByLine, kByFunction };

// The process that peak figures are of, as processes peak at different times; or null for figures that are summed.
const Process* process_of(const Profile& profile, Measure measure);

// Those with some of `measure`, largest first.
std::vector<CallSite> call_sites(const Blame& blame, Measure measure, Grouping grouping = Grouping::kByLine);
std::vector<CallSite> call_sites(const Profile& profile, Measure measure);

// The paths that go on through one caller.
struct Branch {
  const Location* caller;
  Usage usage;
  std::vector<CallPath> paths;  // Beyond it.
};

// Largest first. Paths that end here are in none.
std::vector<Branch> branches_of(const Profile& profile, std::span<const CallPath> paths, Measure measure);

}  // namespace thimble::heap
