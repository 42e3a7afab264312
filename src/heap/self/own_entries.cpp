#include "heap/self/own_entries.h"

#include "heap/core/hooks.h"
#include "heap/core/route.h"

namespace thimble::heap {
namespace {

using agent::Entry;
using std::size_t;

constinit agent::Control definitions{};

template <Function kFunction>
void* allocate_aligned(size_t alignment, size_t bytes) {
  return hooks::allocate_aligned(kFunction, alignment, bytes, nullptr);
}

template <Function kFunction>
void* allocate_paged(size_t bytes) {
  return hooks::allocate_paged(kFunction, bytes, nullptr);
}

// The forms that take fewer arguments leave the others as whatever the registers held.
template <Entry kEntry, bool kIsAligned>
void* allocate_object(size_t bytes, size_t second, size_t third) {
  if (void* block = hooks::try_new(bytes, kIsAligned ? second : 0, nullptr)) return block;
  const std::uint64_t real = definitions.unhooked[static_cast<int>(kEntry)];
  return reinterpret_cast<void* (*)(size_t, size_t, size_t)>(real)(bytes, second, third);
}

template <class Result, class... Arguments>
std::uintptr_t address(Result (*function)(Arguments...)) {
  return reinterpret_cast<std::uintptr_t>(function);
}

}  // namespace

void* route::next(Function function) { return reinterpret_cast<void*>(definitions.next[static_cast<int>(function)]); }

void set_own_definitions(const agent::Control& control) {
  definitions = control;
  // The size of an older block is of no interest here.
  definitions.next[static_cast<int>(Function::kUsableSize)] = 0;
}

std::uintptr_t own_entry(Entry entry) {
  // In the order of Entry. No call sites are kept, so no hook is told its caller.
  const std::uintptr_t entries[] = {
      address(+[](size_t bytes) { return hooks::malloc(bytes, nullptr); }),
      address(+[](size_t count, size_t bytes) { return hooks::calloc(count, bytes, nullptr); }),
      address(+[](void* block, size_t bytes) { return hooks::realloc(block, bytes, nullptr); }),
      address(
          +[](void* block, size_t count, size_t bytes) { return hooks::reallocarray(block, count, bytes, nullptr); }),
      address(hooks::free),
      address(
          +[](void** block, size_t step, size_t bytes) { return hooks::posix_memalign(block, step, bytes, nullptr); }),
      address(allocate_aligned<Function::kAlignedAlloc>),
      address(allocate_aligned<Function::kMemalign>),
      address(allocate_paged<Function::kValloc>),
      address(allocate_paged<Function::kPvalloc>),
      address(+[](const char* text) { return hooks::duplicate(text, SIZE_MAX, nullptr); }),
      address(+[](const char* text, size_t most_bytes) { return hooks::duplicate(text, most_bytes, nullptr); }),
      address(+[](void* at, size_t bytes, int protection, int flags, int file, off_t offset) {
        return hooks::mmap(at, bytes, protection, flags, file, offset, nullptr);
      }),
      address(hooks::munmap),
      address(+[](void* at, size_t old_bytes, size_t new_bytes, int flags, void* to) {
        return hooks::mremap(at, old_bytes, new_bytes, flags, to, nullptr);
      }),
      address(allocate_object<Entry::kNew, false>),
      address(allocate_object<Entry::kNewOrNull, false>),
      address(allocate_object<Entry::kAlignedNew, true>),
      address(allocate_object<Entry::kAlignedNewOrNull, true>),
  };
  static_assert(sizeof entries == agent::kEntryCount * sizeof entries[0]);
  return entries[static_cast<int>(entry)];
}

}  // namespace thimble::heap
