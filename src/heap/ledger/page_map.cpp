#include "heap/ledger/page_map.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <iterator>
#include <span>

#include "base/format.h"
#include "base/pages.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kPresent = std::uint64_t{1} << 63;
constexpr std::uint64_t kFileOrShared = std::uint64_t{1} << 61;
constexpr std::uint64_t kExclusive = std::uint64_t{1} << 56;

}  // namespace

Resident PresentPage::resident() const {
  static const std::uint64_t bytes = page_bytes();
  return is_exclusive ? Resident{bytes, 0} : Resident{0, bytes};
}

PageMap::PageMap(pid_t pid) : file_(open(format("/proc/{}/pagemap", pid).c_str(), O_RDONLY | O_CLOEXEC)) {}

void PageMap::for_each_present(std::uint64_t begin, std::uint64_t end,
                               FunctionRef<void(const PresentPage&)> visit) const {
  const std::uint64_t page = page_bytes();
  std::uint64_t entries[4096];
  for (std::uint64_t address = begin; address < end;) {
    const std::uint64_t wanted = std::min<std::uint64_t>(std::size(entries), (end - address + page - 1) / page);
    const ssize_t bytes = pread(file_.get(), entries, wanted * 8, static_cast<off_t>(address / page * 8));
    if (bytes < 8) return;
    for (const std::uint64_t entry : std::span(entries).first(bytes / 8)) {
      if ((entry & kPresent) != 0) visit({address, (entry & kFileOrShared) == 0, (entry & kExclusive) != 0});
      address += page;
    }
  }
}

}  // namespace thimble::heap
