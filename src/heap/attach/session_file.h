// The file through which an attached process gets the agent, sees that thimble is alive, and shares its record.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>

#include "base/file.h"
#include "base/function_ref.h"

namespace thimble::heap {

class SessionFile {
 public:
  using Announce = FunctionRef<void(const std::string& path)>;

  // Makes it where process `pid` can open it, even in a container, and for that process's user alone.
  // `announce` gets the path before the file exists, so that it is on record if thimble is killed.
  SessionFile(pid_t pid, const std::string& image, std::uint32_t flags, std::uint64_t overhead_bytes,
              Announce announce);
  SessionFile(const SessionFile&) = delete;
  SessionFile& operator=(const SessionFile&) = delete;
  ~SessionFile();

  // As the process names it.
  std::string path() const { return folder_path_ + "/" + name_; }

  std::uint64_t record_bytes() const { return record_bytes_; }
  // Another descriptor of the file, in which the record starts at agent::kRecordOffset.
  FileDescriptor duplicate() const;
  void read_record(std::uint64_t offset, std::span<std::byte> out) const;

  // Removes the file that an earlier thimble was killed before removing.
  static void remove_stale(pid_t pid, const std::string& path);

 private:
  void create(pid_t pid, Announce announce);
  void fill(pid_t pid, const std::string& image, std::uint32_t flags, std::uint64_t overhead_bytes);
  void hold_owner_mutex();

  FileDescriptor folder_;
  FileDescriptor file_;
  std::string folder_path_;
  std::string name_;
  std::uint64_t record_bytes_ = 0;
  void* owner_ = nullptr;
};

}  // namespace thimble::heap
