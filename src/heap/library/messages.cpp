// The lines that thimble/memory.h prints. They bypass stdio, whose buffers would show up in the next measurement.
#include <sys/uio.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cinttypes>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include "thimble/memory.h"

namespace {

constexpr char kIncomplete[] =
    "not measured: calls to malloc do not all reach libthimble_memory. Link or preload it before any other allocator, "
    "and without sanitizers";

void print_line(const char* label, const char* text) {
  const int saved_errno = errno;
  const auto part = [](const char* words) { return iovec{const_cast<char*>(words), std::strlen(words)}; };
  const iovec parts[] = {part(label), part(": "), part(text), part("\n")};
  while (writev(STDERR_FILENO, parts, 4) < 0 && errno == EINTR) {
  }
  errno = saved_errno;
}

[[noreturn]] void fail(const char* label, const thimble_memory_usage* usage, const char* reason) {
  thimble_memory_print(label, usage);
  print_line("memory assertion failed",
             usage->complete != 0 ? reason : "nothing can be said of memory that is not seen");
  std::abort();
}

void require_within(const char* label, const thimble_memory_usage* usage, uint64_t peak_bytes, uint64_t budget_bytes) {
  if (usage->complete != 0 && peak_bytes <= budget_bytes) return;
  char reason[120];
  std::snprintf(reason, sizeof reason, "the peak is %" PRIu64 " bytes over the budget of %" PRIu64,
                peak_bytes - budget_bytes, budget_bytes);
  fail(label, usage, reason);
}

}  // namespace

void thimble_memory_print(const char* label, const thimble_memory_usage* usage) {
  if (usage->complete == 0) return print_line(label, kIncomplete);
  char text[400];
  const auto before = static_cast<std::int64_t>(usage->before_bytes);
  const int length =
      std::snprintf(text, sizeof text,
                    "before %" PRId64 ", after %" PRId64 " (%+" PRId64 "), peak %" PRIu64 " (+%" PRIu64
                    ") bytes; %" PRIu64 " allocation%s, %" PRIu64 " free%s",
                    before, before + usage->change_bytes, usage->change_bytes, usage->before_bytes + usage->peak_bytes,
                    usage->peak_bytes, usage->allocation_count, usage->allocation_count == 1 ? "" : "s",
                    usage->free_count, usage->free_count == 1 ? "" : "s");
  if (usage->map_count != 0 || usage->mapped_change_bytes != 0) {
    std::snprintf(text + length, sizeof text - length, "; mmap %+" PRId64 ", peak +%" PRIu64 " bytes",
                  usage->mapped_change_bytes, usage->peak_mapped_bytes);
  }
  print_line(label, text);
}

void thimble_memory_require_budget(const char* label, const thimble_memory_usage* usage, uint64_t budget_bytes) {
  require_within(label, usage, usage->peak_bytes, budget_bytes);
  if (usage->peak_mapped_bytes <= budget_bytes - usage->peak_bytes) return;
  // Once, as the statement may be in a loop.
  static std::atomic<bool> has_warned;
  if (has_warned.exchange(true)) return;
  char text[200];
  std::snprintf(text, sizeof text,
                "warning: the budget is for the heap alone; anonymous mappings took up to %" PRIu64
                " bytes more, which THIMBLE_ASSERT_TOTAL_MEMORY_BUDGET includes",
                usage->peak_mapped_bytes);
  print_line(label, text);
}

void thimble_memory_require_total_budget(const char* label, const thimble_memory_usage* usage, uint64_t budget_bytes) {
  require_within(label, usage, usage->peak_bytes + usage->peak_mapped_bytes, budget_bytes);
}

void thimble_memory_require_no_allocations(const char* label, const thimble_memory_usage* usage) {
  if (usage->complete == 0 || usage->allocation_count != 0 || usage->map_count != 0) {
    fail(label, usage, "no allocation was expected");
  }
}
