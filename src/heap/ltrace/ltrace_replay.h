// The heap that a sequence of logged calls leaves.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "base/pages.h"
#include "heap/core/record_layout.h"
#include "heap/ltrace/ltrace_line.h"
#include "heap/profile/profile.h"

namespace thimble::heap {

class LtraceReplay {
 public:
  explicit LtraceReplay(std::uint64_t overhead_bytes);

  // False if the line is of an allocation function, but does not make sense as one.
  bool add(const LtraceLine& line);

  bool saw_heap_call() const { return !functions_.empty(); }
  Profile finish();

 private:
  struct Block {
    std::uint64_t bytes = 0;
    std::uint32_t site = 0;
    bool known = false;
  };

  struct Call {
    std::string function;
    std::uint32_t site = 0;
    std::string arguments;
    bool begun = false;   // Its arguments have been read.
    bool nested = false;  // Made by another allocation function, which is the one that counts.
    bool only_frees = false;
    bool from_c_library = false;
    std::uint64_t bytes = 0;
    std::uint64_t old_address = 0;
    Block old_block;
  };

  struct Clock {
    std::uint64_t now;
    std::uint64_t now_ns() const { return now; }
  };

  record::Header& header() { return *pages_.as<record::Header>(); }
  void advance_clock(const LtraceLine& line);
  std::uint32_t site_of(std::string_view caller);
  Call start(const LtraceLine& line);
  bool begin(Call& call);
  bool end(Call& call, std::string_view result);
  bool is_impossible(const Call& call, std::uint64_t result);
  Block take_out(std::uint64_t address);
  void freed(const Block& block);
  std::vector<std::string> gaps() const;

  Pages pages_;
  std::unordered_map<std::uint64_t, Block> blocks_;
  std::unordered_map<std::uint64_t, std::vector<Call>> unfinished_;  // By thread, outermost first.
  std::map<std::string, std::uint32_t, std::less<>> sites_;          // By caller.
  std::set<std::string> functions_;
  std::set<std::uint64_t> threads_;
  std::optional<std::uint64_t> last_time_ns_;
  Clock clock_ = {0};
  std::uint64_t unmatchable_bytes_ = 0;
  std::uint64_t unmatchable_blocks_ = 0;
  std::uint64_t abandoned_calls_ = 0;
  std::uint64_t missed_frees_ = 0;
  std::uint64_t calls_set_aside_ = 0;
  bool misnames_c_library_ = false;
  std::uint64_t other_allocating_calls_ = 0;
};

}  // namespace thimble::heap
