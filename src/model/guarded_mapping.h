// A mapping of a file that survives the file being cut short, as `cp` over it does, or its storage failing.
//
// Reading a mapped page that the file can no longer give raises SIGBUS, in whichever thread and kernel it happens. A
// handler then puts zeros in place of the whole mapping and sets a flag, so the run comes to its end and its results
// can be refused. Every other SIGBUS goes to the handler that was there before.
#pragma once

#include <atomic>
#include <memory>

#include "base/pages.h"

namespace thimble::model {

class GuardedMapping {
 public:
  // The first one installs the handler.
  GuardedMapping(Pages pages, std::shared_ptr<std::atomic<bool>> has_failed);
  GuardedMapping(const GuardedMapping&) = delete;
  GuardedMapping& operator=(const GuardedMapping&) = delete;
  ~GuardedMapping();

  const Pages& pages() const { return pages_; }

 private:
  class Handler;

  const Pages pages_;
  const std::shared_ptr<std::atomic<bool>> has_failed_;
  GuardedMapping* next_ = nullptr;  // All of them are in one list.
};

}  // namespace thimble::model
