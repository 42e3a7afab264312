// What does this statement cost? Link with libthimble_memory, and it counts every allocation of the process, in any
// library: the malloc family, new, and anonymous mmap as a figure of its own. Sizes are those requested.
//
//   THIMBLE_MEASURE_MEMORY(picture = cv::imread(path));
//
//   thimble::MemoryScope scope;
//   detector.detect(frame);
//   EXPECT_THAT(scope.usage(), thimble::AllocatedNothing());  // With thimble/memory_matchers.h.
//
// This header is C as well as C++, and needs nothing else of thimble. No function here allocates.
#pragma once

#include <stdint.h>

#include "thimble/export.h"

#ifdef __cplusplus
extern "C" {
#endif

/// The whole process, since it started. A child of fork() continues from its parent's figures.
typedef struct thimble_memory_counters {
  uint64_t current_bytes;
  uint64_t peak_bytes;
  uint64_t peak_since_snapshot_bytes;  ///< Since the snapshot before this one, whichever thread took it.
  uint64_t allocation_count;           ///< A realloc is one free and one allocation.
  uint64_t free_count;                 ///< free(NULL) is nothing.
  uint64_t live_objects;
  uint64_t mapped_bytes;
  uint64_t peak_mapped_bytes;
  /// 0 if the figures cannot be trusted, as when another allocator comes before this library in the search order.
  uint64_t complete;
  uint64_t reserved[7];
} thimble_memory_counters;

/// What happened inside a scope.
typedef struct thimble_memory_usage {
  uint64_t before_bytes;  ///< The process's heap when the scope began.
  int64_t change_bytes;   ///< Now, less then.
  uint64_t peak_bytes;    ///< The most above `before_bytes` in between.
  uint64_t allocation_count;
  uint64_t free_count;
  uint64_t allocated_bytes;
  uint64_t freed_bytes;
  uint64_t map_count;
  int64_t mapped_change_bytes;
  uint64_t peak_mapped_bytes;  ///< Above the start.
  uint64_t complete;           ///< As in thimble_memory_counters.
  uint64_t reserved[5];
} thimble_memory_usage;

/// The kernel's figures for the whole process. Both are 0 if /proc cannot be read.
typedef struct thimble_memory_resident_set {
  uint64_t current_bytes;
  uint64_t peak_bytes;  ///< Since the program started.
} thimble_memory_resident_set;

/// Storage for an open scope. It must stay where it is until thimble_memory_end().
typedef struct thimble_memory_scope {
  uint64_t opaque[32];
} thimble_memory_scope;

typedef enum thimble_memory_extent {
  THIMBLE_MEMORY_PROCESS = 0,
  THIMBLE_MEMORY_THREAD = 1  ///< Only the calls of the thread that begins the scope, which must also read and end it.
} thimble_memory_extent;

THIMBLE_API thimble_memory_counters thimble_memory_snapshot(void);
/// It reads a file, and so takes microseconds.
THIMBLE_API thimble_memory_resident_set thimble_memory_resident(void);

/// Scopes may nest and overlap, and neither they nor snapshots disturb one another.
THIMBLE_API void thimble_memory_begin(thimble_memory_scope* scope, thimble_memory_extent extent);
THIMBLE_API thimble_memory_usage thimble_memory_read(thimble_memory_scope* scope);
THIMBLE_API thimble_memory_usage thimble_memory_end(thimble_memory_scope* scope);

/// Writes one line to standard error.
THIMBLE_API void thimble_memory_print(const char* label, const thimble_memory_usage* usage);

/// These print the usage and abort if it is over `budget_bytes`, or has any allocation or mapping, or is not complete.
THIMBLE_API void thimble_memory_require_budget(const char* label, const thimble_memory_usage* usage,
                                               uint64_t budget_bytes);
THIMBLE_API void thimble_memory_require_no_allocations(const char* label, const thimble_memory_usage* usage);
/// As the first, with the peak of anonymous mappings added to the heap's.
THIMBLE_API void thimble_memory_require_total_budget(const char* label, const thimble_memory_usage* usage,
                                                     uint64_t budget_bytes);

#ifdef __cplusplus
}

namespace thimble {

using MemorySnapshot = thimble_memory_counters;

inline MemorySnapshot memory_snapshot() { return thimble_memory_snapshot(); }

using ResidentMemory = thimble_memory_resident_set;

inline ResidentMemory resident_memory() { return thimble_memory_resident(); }

struct MemoryUsage : thimble_memory_usage {
  /// All are false if the figures are not complete, so a test cannot pass by seeing nothing.
  bool within(uint64_t budget_bytes) const { return complete != 0 && peak_bytes <= budget_bytes; }
  /// The two peaks are added, whether or not they came at one moment.
  bool within_including_mappings(uint64_t budget_bytes) const {
    return within(budget_bytes) && peak_mapped_bytes <= budget_bytes - peak_bytes;
  }
  bool allocated_nothing() const { return complete != 0 && allocation_count == 0 && map_count == 0; }
};

/// Measures from its construction on.
class MemoryScope {
 public:
  explicit MemoryScope(thimble_memory_extent extent = THIMBLE_MEMORY_PROCESS) { thimble_memory_begin(&scope_, extent); }
  MemoryScope(const MemoryScope&) = delete;
  MemoryScope& operator=(const MemoryScope&) = delete;
  ~MemoryScope() { thimble_memory_end(&scope_); }

  /// So far.
  MemoryUsage usage() const {
    MemoryUsage result;
    static_cast<thimble_memory_usage&>(result) = thimble_memory_read(&scope_);
    return result;
  }

 private:
  mutable thimble_memory_scope scope_;
};

}  // namespace thimble
#endif

// The scope is ended however the statement is left: by return, break or an exception too.
static inline void thimble_memory_end_on_exit_(thimble_memory_scope* scope) { thimble_memory_end(scope); }
#define THIMBLE_MEMORY_JOIN_(a, b) a##b
#define THIMBLE_MEMORY_NAME_(name, number) THIMBLE_MEMORY_JOIN_(thimble_memory_##name##_, number)
#define THIMBLE_MEMORY_AROUND_(number, extent, report, label, more, ...)                                            \
  do {                                                                                                              \
    __attribute__((cleanup(thimble_memory_end_on_exit_))) thimble_memory_scope THIMBLE_MEMORY_NAME_(scope, number); \
    thimble_memory_begin(&THIMBLE_MEMORY_NAME_(scope, number), extent);                                             \
    {                                                                                                               \
      __VA_ARGS__;                                                                                                  \
    }                                                                                                               \
    const thimble_memory_usage THIMBLE_MEMORY_NAME_(usage, number) =                                                \
        thimble_memory_read(&THIMBLE_MEMORY_NAME_(scope, number));                                                  \
    report(label, &THIMBLE_MEMORY_NAME_(usage, number) THIMBLE_MEMORY_SPREAD_ more);                                \
  } while (0)
#define THIMBLE_MEMORY_SPREAD_(...) __VA_ARGS__

/// Runs the statement, then prints it with the process's heap before it, after it, and at its highest in between.
#define THIMBLE_MEASURE_MEMORY(...) \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_PROCESS, thimble_memory_print, #__VA_ARGS__, (), __VA_ARGS__)

/// Runs the statement, and aborts if the heap rose by more than `budget_bytes` at any moment.
#define THIMBLE_ASSERT_MEMORY_BUDGET(budget_bytes, ...)                                                    \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_PROCESS, thimble_memory_require_budget, #__VA_ARGS__, \
                         (, (budget_bytes)), __VA_ARGS__)

/// The same for the heap and anonymous mappings together.
#define THIMBLE_ASSERT_TOTAL_MEMORY_BUDGET(budget_bytes, ...)                                                    \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_PROCESS, thimble_memory_require_total_budget, #__VA_ARGS__, \
                         (, (budget_bytes)), __VA_ARGS__)

/// Runs the statement, and aborts if any thread allocated or mapped memory meanwhile.
#define THIMBLE_ASSERT_NO_ALLOCATIONS(...)                                                                             \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_PROCESS, thimble_memory_require_no_allocations, #__VA_ARGS__, (), \
                         __VA_ARGS__)

/// The same four for the calling thread alone, whatever other threads do meanwhile.
#define THIMBLE_MEASURE_THREAD_MEMORY(...) \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_THREAD, thimble_memory_print, #__VA_ARGS__, (), __VA_ARGS__)
#define THIMBLE_ASSERT_THREAD_MEMORY_BUDGET(budget_bytes, ...)                                            \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_THREAD, thimble_memory_require_budget, #__VA_ARGS__, \
                         (, (budget_bytes)), __VA_ARGS__)
#define THIMBLE_ASSERT_THREAD_TOTAL_MEMORY_BUDGET(budget_bytes, ...)                                            \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_THREAD, thimble_memory_require_total_budget, #__VA_ARGS__, \
                         (, (budget_bytes)), __VA_ARGS__)
#define THIMBLE_ASSERT_THREAD_NO_ALLOCATIONS(...)                                                                     \
  THIMBLE_MEMORY_AROUND_(__COUNTER__, THIMBLE_MEMORY_THREAD, thimble_memory_require_no_allocations, #__VA_ARGS__, (), \
                         __VA_ARGS__)
