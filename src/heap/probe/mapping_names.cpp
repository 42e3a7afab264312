#include "heap/probe/mapping_names.h"

#include <dlfcn.h>
#include <sys/prctl.h>

#include <cstdarg>
#include <cstring>
#include <iterator>

#include "heap/core/record_space.h"
#include "heap/preload/interposer.h"
#include "heap/probe/probe.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

constexpr int kSetMapping = 0x53564d41;  // PR_SET_VMA, whose operation 0 sets the name.
constexpr std::size_t kLongestName = 79;

// Also a constructor, because dlsym is not safe after a fork.
auto next_prctl() {
  static int (*next)(int, ...);
  const interposer::Busy ours;
  if (next == nullptr) next = reinterpret_cast<int (*)(int, ...)>(dlsym(RTLD_NEXT, "prctl"));
  return next;
}

[[gnu::constructor]] void find_prctl_early() { next_prctl(); }

}  // namespace

void MappingNames::apply(record::Header& header, LiveMemory& live, std::uintptr_t begin, std::uint64_t bytes,
                         const char* name) {
  const std::uintptr_t end = (begin + bytes + live.page_bytes - 1) & -live.page_bytes;
  if (begin % live.page_bytes != 0 || end <= begin) return;
  const std::uint32_t tag = name != nullptr ? tag_for(header, name, live.page_bytes) : 0;
  const Locked locked(live.mappings_lock);
  if (!locked) return;
  for (MappedRange& range : live.mappings.isolate(begin, end, live.pages)) range.tag.name = tag;
}

std::uint32_t MappingNames::tag_for(record::Header& header, const char* name, std::size_t page_bytes) {
  const Locked locked(header.text_lock);
  if (!locked) return 0;
  char* const text = record::items<char>(header, header.text);
  for (std::uint32_t i = 0; i < count_; ++i) {
    if (std::strncmp(text + offsets_[i], name, kLongestName) == 0) return offsets_[i] + 1;
  }
  const std::size_t length = strnlen(name, kLongestName);
  if (count_ == std::size(offsets_) || !record::has_room<char>(header, header.text, length + 1, page_bytes)) return 0;
  const std::uint32_t offset = offsets_[count_++] = header.text.count;
  *static_cast<char*>(mempcpy(text + offset, name, length)) = '\0';
  header.text.count += length + 1;
  return offset + 1;
}

extern "C" THIMBLE_API int prctl(int option, ...) noexcept {
  va_list rest;
  va_start(rest, option);
  unsigned long words[4];
  for (unsigned long& argument : words) argument = va_arg(rest, unsigned long);
  va_end(rest);
  if (option == kSetMapping && words[0] == 0) name_mappings(words[1], words[2], reinterpret_cast<char*>(words[3]));
  // A filter without privileges needs the second, also if the system call that installs it is seccomp.
  if (option == PR_SET_SECCOMP || option == PR_SET_NO_NEW_PRIVS) before_sandbox();
  return next_prctl()(option, words[0], words[1], words[2], words[3]);
}

}  // namespace thimble::heap
