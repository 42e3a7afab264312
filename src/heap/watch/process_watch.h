// Follows one process's resident set from outside, and writes what it finds into that process's record.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/file.h"
#include "heap/core/record_layout.h"

namespace thimble::heap {

// Dividing a resident set takes time in proportion to it. This says when that is worth it.
struct Diligence {
  bool is_hurried = false;
  std::uint64_t least_bytes = 0;  // A process smaller than this is of no interest.
};

class ProcessWatch {
 public:
  // The record starts at `offset` in `file`, which is open for writing. For one that is attached, only what the
  // process holds from now on counts.
  ProcessWatch(pid_t pid, FileDescriptor file, std::uint64_t offset);

  pid_t pid() const { return pid_; }
  std::uint64_t resident_bytes() const { return resident_bytes_; }
  std::uint64_t divided_bytes() const { return divided_bytes_; }

  // Whether the process waits for look() and answer().
  bool is_asking();
  // False once the process has ended.
  bool look(const Diligence& diligence);
  void answer(std::uint64_t combined_peak_bytes);

 private:
  bool read_header(record::Header& header) const;
  std::string read_status() const;
  bool is_worth_dividing(const Diligence& diligence, std::uint64_t previous_bytes) const;
  std::vector<record::Owner> find_owners() const;
  void add_sample(std::uint64_t peak_bytes);
  template <class Item>
  bool write(std::uint64_t offset, const Item* items, std::size_t count) const;

  pid_t pid_;
  FileDescriptor file_;
  std::uint64_t offset_;
  FileDescriptor status_;  // It stays with the process, whoever gets its id next.
  record::Header header_{};
  record::Watch watch_{};
  std::vector<record::Interval> timeline_;
  std::optional<std::uint64_t> earlier_peak_bytes_;
  std::uint64_t resident_bytes_ = 0;
  std::uint64_t divided_bytes_ = 0;  // The sum of the owners.
};

}  // namespace thimble::heap
