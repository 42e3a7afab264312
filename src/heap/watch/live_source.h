// Where `mem top` gets its figures: the records of a running `mem run`, or a process that it attaches to.
#pragma once

#include <sys/types.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "heap/attach/attachment.h"
#include "heap/profile/growth.h"
#include "heap/profile/symbolizer.h"

namespace thimble::heap {

class LiveSource {
 public:
  // A folder of `mem run --records`.
  LiveSource(std::string folder, const SymbolSearch& search);
  // The records of a process that runs under `mem run`, which has them from its start; any other is attached to.
  explicit LiveSource(const AttachSettings& settings);

  // To be called many times a second. False once there is no process left.
  bool keep_up();
  // With the growth since the first call.
  Profile now();

 private:
  std::string path_;
  bool is_one_record_ = false;
  SymbolFiles files_;
  std::unique_ptr<Attachment> attachment_;
  std::optional<Moment> first_;
  std::vector<pid_t> running_;
};

}  // namespace thimble::heap
