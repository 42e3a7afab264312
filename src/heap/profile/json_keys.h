// The names that the JSON writer and reader share.
#pragma once

#include <cstdint>

#include "heap/profile/profile.h"

namespace thimble::heap {

inline constexpr char kJsonFormat[] = "thimble-heap";
inline constexpr int kJsonVersion = 1;

template <class Owner>
struct JsonKey {
  const char* name;
  std::uint64_t Owner::* member;
};

inline constexpr JsonKey<Totals> kTotalsKeys[] = {
    {"allocations", &Totals::allocations},
    {"frees", &Totals::frees},
    {"allocated_bytes", &Totals::allocated_bytes},
    {"freed_bytes", &Totals::freed_bytes},
    {"peak_bytes", &Totals::peak_bytes},
    {"failed_allocations", &Totals::failed_allocations},
    {"unknown_frees", &Totals::unknown_frees},
    {"unknown_freed_bytes", &Totals::unknown_freed_bytes},
    {"mmap_calls", &Totals::maps},
    {"mmap_bytes", &Totals::mapped_bytes},
    {"munmap_bytes", &Totals::unmapped_bytes},
    {"mmap_peak_bytes", &Totals::mapped_peak_bytes},
    {"table_bytes", &Totals::table_bytes},
};

inline constexpr JsonKey<Usage> kUsageKeys[] = {
    {"allocations", &Usage::allocations}, {"allocated_bytes", &Usage::allocated_bytes},
    {"peak_blocks", &Usage::peak_blocks}, {"peak_bytes", &Usage::peak_bytes},
    {"live_blocks", &Usage::live_blocks}, {"live_bytes", &Usage::live_bytes},
};

// The rest were not in the first release, so a reader does without them.
inline constexpr JsonKey<Totals> kLaterTotalsKeys[] = {
    {"total_peak_bytes", &Totals::total_peak_bytes},
    {"peak_rss_bytes", &Totals::peak_rss_bytes},
};

inline constexpr JsonKey<CombinedPeaks> kCombinedKeys[] = {
    {"combined_peak_bytes", &CombinedPeaks::heap_bytes},
    {"combined_total_peak_bytes", &CombinedPeaks::total_bytes},
    {"combined_peak_rss_bytes", &CombinedPeaks::resident_bytes},
};

inline constexpr JsonKey<Usage> kMappingUsageKeys[] = {
    {"calls", &Usage::allocations},     {"mapped_bytes", &Usage::allocated_bytes},  {"peak_bytes", &Usage::peak_bytes},
    {"live_bytes", &Usage::live_bytes}, {"resident_bytes", &Usage::resident_bytes},
};

inline constexpr JsonKey<Usage> kGrowthKeys[] = {
    {"earlier_blocks", &Usage::earlier_blocks},
    {"earlier_bytes", &Usage::earlier_bytes},
    {"later_blocks", &Usage::later_blocks},
    {"later_bytes", &Usage::later_bytes},
};

// In the order of OwnerKind.
inline constexpr const char* kOwnerKindNames[kOwnerKindCount] = {"mapping", "heap",   "stack",     "code", "data",
                                                                 "file",    "device", "anonymous", "probe"};

}  // namespace thimble::heap
