// What one decoder or encoder has allocated. hooks.h brings each block here before it exists, and one that the
// allowance has no room for is refused: FFmpeg then gets a null pointer, as if the machine's memory had run out.
//
// The budget is about the resident set, so a block is charged for the pages that it can keep there. A large one has a
// mapping of its own, and is refunded when it is freed. Small ones share the heap's pages, which stay resident around
// any block that is left. So they are charged at the most that they have ever come to, with a share for the gaps.
#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <optional>

#include "video/allowance.h"

namespace thimble::ffmpeg {

class Account {
 public:
  // All is given back when the owner lets go. Blocks that outlive that, such as a table that FFmpeg makes once for the
  // whole process, keep only this object alive.
  struct Close {
    void operator()(Account* account) const;
  };
  using Owner = std::unique_ptr<Account, Close>;
  static Owner open(std::shared_ptr<video::Allowance> whole);

  // While one exists, what its thread allocates in FFmpeg is charged to the account.
  class InUse {
   public:
    explicit InUse(Account& account);
    InUse(const InUse&) = delete;
    InUse& operator=(const InUse&) = delete;
    ~InUse();

   private:
    Account* const outer_;
  };
  // Null on a thread that is not working for a stream.
  static Account* in_use();

  // What a block of `bytes` can add to the resident set.
  static std::size_t cost_of(std::size_t bytes, std::size_t alignment);
  // A block's cost changes, from 0 when it is made and to 0 when it is freed. Only a rise can fail. The fall of the
  // last block may destroy a closed account.
  bool change(std::size_t old_cost, std::size_t new_cost);

  // These are for the owner.
  video::Allowance& allowance() { return *allowance_; }
  // The cost of the first block that was refused, or 0. FFmpeg may carry on without it, but not with right results.
  std::size_t refused_bytes() const { return refused_bytes_; }
  void forget_refusal() { refused_bytes_ = 0; }

 private:
  explicit Account(std::shared_ptr<video::Allowance> whole) : allowance_(std::in_place, std::move(whole)) {}

  bool recharge(std::size_t old_cost, std::size_t new_cost);

  std::mutex mutex_;
  std::optional<video::Allowance> allowance_;  // Empty once it is closed.
  std::size_t blocks_ = 0;
  std::size_t large_bytes_ = 0;
  std::size_t small_bytes_ = 0;
  std::size_t heap_bytes_ = 0;  // The charge for the small blocks. It never falls.
  std::atomic<std::size_t> refused_bytes_ = 0;
};

}  // namespace thimble::ffmpeg
