// The plates that may come in, from a CSV file. docs/watch.md describes its columns.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "watch/config/valid_times.h"
#include "watch/event.h"
#include "watch/log.h"

namespace thimble::watch {

class AllowList {
 public:
  static constexpr std::size_t kMostEntries = 5000;
  static constexpr std::size_t kMostFileBytes = std::size_t{512} * 1024;
  static constexpr int kMostForgiven = 2;

  AllowList() = default;
  // From the bytes of the file. Throws, naming the line, if any row cannot be read: to skip one could drop a limit.
  explicit AllowList(std::string_view bytes, DateOrder dates = DateOrder::unknown);

  std::size_t size() const { return entries_.size(); }
  // Headings that mean nothing to it.
  const std::vector<std::string>& ignored_columns() const { return ignored_columns_; }

  // Up to `forgiven` characters may be look-alikes. The nearest entry decides, so one that has expired is not let in
  // for resembling another.
  Verdict judge(std::string_view text, int forgiven, double unix_seconds) const;

 private:
  struct Entry {
    std::string plate;
    std::string key;
    std::string name;
    ValidTimes times;
  };

  std::vector<Entry> entries_;
  std::vector<std::string> ignored_columns_;
};

// A list that follows its file.
class AllowListFile {
 public:
  // Two lists and the file, while it is read again.
  static constexpr std::size_t kMemoryBytes = 2 * AllowList::kMostEntries * 128 + 4 * AllowList::kMostFileBytes;

  // Throws if it cannot be read.
  AllowListFile(std::string path, DateOrder dates, const Log& log);

  const AllowList& list() const { return list_; }
  // Why the file is not the list in use. Empty if it is.
  const std::string& problem() const { return problem_; }

  // Reads the file once it has changed and then stayed the same from one call to the next, since an editor may be half
  // way through it. A bad file leaves the list as it was.
  void follow();

 private:
  void read();
  std::string stamp() const;

  std::string path_;
  DateOrder dates_;
  Log log_;
  AllowList list_;
  std::string read_stamp_;
  std::string seen_stamp_;
  std::string problem_;
};

}  // namespace thimble::watch
