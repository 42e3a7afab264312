// Which of a process's pages are resident, from /proc/PID/pagemap. Without permission, none seems to be.
#pragma once

#include <sys/types.h>

#include <cstdint>

#include "base/file.h"
#include "base/function_ref.h"
#include "heap/ledger/ledger.h"

namespace thimble::heap {

struct PresentPage {
  std::uint64_t address;
  bool is_anonymous;
  bool is_exclusive;  // No other process has it mapped.

  Resident resident() const;
};

class PageMap {
 public:
  explicit PageMap(pid_t pid);

  // `begin` is at the start of a page.
  void for_each_present(std::uint64_t begin, std::uint64_t end, FunctionRef<void(const PresentPage&)> visit) const;

 private:
  FileDescriptor file_;
};

}  // namespace thimble::heap
