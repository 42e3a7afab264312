#include "ffmpeg/hooks.h"

#include <malloc.h>

#include <algorithm>
#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/own_modules.h"
#include "ffmpeg/account.h"

// The three that av_malloc() and its kin are made of. CMakeLists.txt wraps them, and these are the real ones.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker chooses the names.
extern "C" {
int __real_posix_memalign(void** block, std::size_t alignment, std::size_t bytes);
void* __real_realloc(void* block, std::size_t bytes);
void __real_free(void* block);
int __wrap_posix_memalign(void** block, std::size_t alignment, std::size_t bytes);
void* __wrap_realloc(void* block, std::size_t bytes);
void __wrap_free(void* block);
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace thimble::ffmpeg {
namespace {

// No machine has so much, and sums of smaller sizes cannot overflow.
constexpr std::size_t kMostBytes = std::size_t{1} << 48;

struct Tag {
  Account* account = nullptr;
  std::size_t cost = 0;
  std::uintptr_t seal = 0;  // It tells a tag from what an uncounted block happens to end in, or a copy of a tag.
};

std::uintptr_t seal_of(const void* block, const Tag& tag) {
  constexpr std::uintptr_t kOdd = 0x9e3779b97f4a7c15;
  const auto mix = [](std::uintptr_t sum, std::uintptr_t value) { return ((sum ^ (sum >> 29)) + value) * kOdd; };
  return mix(mix(mix(kOdd, reinterpret_cast<std::uintptr_t>(block)), reinterpret_cast<std::uintptr_t>(tag.account)),
             tag.cost);
}

// Null if the block is too small for one. Not inlined, or a fortified memcpy would hold it to the size that was asked.
[[gnu::noinline]] std::byte* place_of_tag(void* block) {
  const std::size_t usable = malloc_usable_size(block);
  return usable < sizeof(Tag) ? nullptr : static_cast<std::byte*>(block) + usable - sizeof(Tag);
}

void put_tag(void* block, Tag tag) {
  tag.seal = seal_of(block, tag);
  std::memcpy(place_of_tag(block), &tag, sizeof tag);
}

// Empty for an uncounted block.
std::optional<Tag> remove_tag(void* block) {
  std::byte* const place = block != nullptr ? place_of_tag(block) : nullptr;
  if (place == nullptr) return std::nullopt;
  Tag tag;
  std::memcpy(&tag, place, sizeof tag);
  if (tag.account == nullptr || tag.seal != seal_of(block, tag)) return std::nullopt;
  explicit_bzero(place, sizeof tag);
  return tag;
}

// `allocate` makes a block of the size that it is given. `old` is the tag of the block that this replaces.
template <class Allocate>
void* counted(std::size_t bytes, std::size_t alignment, Allocate allocate, Tag old = {Account::in_use()}) {
  if (old.account == nullptr || bytes > kMostBytes) return allocate(bytes);
  const Tag tag{old.account, Account::cost_of(bytes + sizeof(Tag), alignment)};
  // A block that shrinks is refunded only once it has.
  const std::size_t meanwhile = std::max(old.cost, tag.cost);
  if (!tag.account->change(old.cost, meanwhile)) {
    errno = ENOMEM;
    return nullptr;
  }
  void* const block = allocate(bytes + sizeof(Tag));
  const std::size_t cost = block != nullptr ? tag.cost : old.cost;
  const bool has_changed = cost != meanwhile && tag.account->change(meanwhile, cost);
  if (block != nullptr) put_tag(block, {tag.account, has_changed ? cost : meanwhile});
  return block;
}

void* counted_malloc(std::size_t bytes) {
  return counted(bytes, 0, [](std::size_t all) { return std::malloc(all); });
}

void* counted_calloc(std::size_t count, std::size_t each_bytes) {
  std::size_t bytes = 0;
  if (__builtin_mul_overflow(count, each_bytes, &bytes)) bytes = SIZE_MAX;
  return counted(bytes, 0, [](std::size_t all) { return std::calloc(1, all); });
}

void* counted_memalign(std::size_t alignment, std::size_t bytes) {
  return counted(bytes, alignment, [=](std::size_t all) { return memalign(alignment, all); });
}

template <class Function>
std::uintptr_t address_of(Function* function) {
  return reinterpret_cast<std::uintptr_t>(function);
}

// 0 if there is none.
std::uintptr_t hook_for(std::string_view symbol) {
  if (symbol == "malloc") return address_of(counted_malloc);
  if (symbol == "calloc") return address_of(counted_calloc);
  if (symbol == "memalign" || symbol == "aligned_alloc") return address_of(counted_memalign);
  if (symbol == "posix_memalign") return address_of(__wrap_posix_memalign);
  if (symbol == "realloc") return address_of(__wrap_realloc);
  return symbol == "free" ? address_of(__wrap_free) : 0;
}

// These serve the whole program, and the hooks themselves.
bool is_runtime(std::string_view name) {
  constexpr std::string_view kStarts[] = {"libc.", "libm.", "ld-", "libstdc++.", "libc++", "libgcc_s."};
  return name.find("san.so") != std::string_view::npos ||
         std::ranges::any_of(kStarts, [&](std::string_view start) { return name.starts_with(start); });
}

bool is_named(const OwnModule& module, const std::vector<std::string_view>& names) {
  const std::vector<std::string_view> own = module.names(DT_SONAME);
  return !own.empty() && std::ranges::count(names, own[0]) > 0 && !is_runtime(own[0]);
}

// The libraries that the plug-in uses, and those that libavcodec does, which is where the codecs are.
void hook_libraries() {
  const std::vector<OwnModule> modules = own_modules();
  const auto plugin =
      std::ranges::find_if(modules, [](const OwnModule& each) { return each.contains(address_of(hook_libraries)); });
  std::vector<std::string_view> names = plugin->names(DT_NEEDED);
  for (const OwnModule& module : modules) {
    if (module.path.find("/libavcodec") != std::string::npos && is_named(module, names))
      std::ranges::copy(module.names(DT_NEEDED), std::back_inserter(names));
  }
  for (const OwnModule& module : modules) {
    if (!is_named(module, names)) continue;
    module.for_each_slot([&](std::string_view symbol, std::uintptr_t slot) {
      const std::uintptr_t hook = hook_for(symbol);
      if (hook != 0 && !module.change_slot(slot, slot_at(slot), hook))
        fail_with_errno("count the allocations of", module.path);
    });
  }
}

}  // namespace

void hook_allocations() { [[maybe_unused]] static const bool once = (hook_libraries(), true); }

}  // namespace thimble::ffmpeg

using thimble::ffmpeg::counted;
using thimble::ffmpeg::remove_tag;

int __wrap_posix_memalign(void** block, std::size_t alignment, std::size_t bytes) {
  int code = ENOMEM;
  void* const made = counted(bytes, alignment, [&](std::size_t all) {
    void* aligned = nullptr;
    code = __real_posix_memalign(&aligned, alignment, all);
    return aligned;
  });
  if (code == 0) *block = made;
  return code;
}

void* __wrap_realloc(void* block, std::size_t bytes) {
  const auto resize = [block](std::size_t all) { return __real_realloc(block, all); };
  const auto tag = remove_tag(block);
  if (!tag) return counted(bytes, 0, resize);
  void* const moved = counted(bytes, 0, resize, *tag);
  if (moved == nullptr) put_tag(block, *tag);
  return moved;
}

void __wrap_free(void* block) {
  const auto tag = remove_tag(block);
  __real_free(block);
  if (tag) tag->account->change(tag->cost, 0);
}
