#include "heap/attach/session_file.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>

#include "base/error.h"
#include "base/pages.h"
#include "base/paths.h"
#include "heap/agent/control.h"
#include "heap/core/record_space.h"
#include "heap/proc/proc_files.h"

namespace thimble::heap {
namespace {

constexpr const char* kFolders[] = {"/dev/shm", "/tmp", "/run"};
constexpr char kNameStart[] = "thimble-attach-";

FileDescriptor open_folder(pid_t pid, const char* folder) {
  return FileDescriptor(open(format("/proc/{}/root{}", pid, folder).c_str(), O_PATH | O_DIRECTORY | O_CLOEXEC));
}

}  // namespace

SessionFile::SessionFile(pid_t pid, const std::string& image, std::uint32_t flags, std::uint64_t overhead_bytes,
                         Announce announce) {
  create(pid, announce);
  try {
    fill(pid, image, flags, overhead_bytes);
    hold_owner_mutex();
  } catch (const Error&) {
    unlinkat(folder_.get(), name_.c_str(), 0);
    throw;
  }
}

SessionFile::~SessionFile() {
  unlinkat(folder_.get(), name_.c_str(), 0);
  pthread_mutex_unlock(static_cast<pthread_mutex_t*>(owner_));
  munmap(owner_, sizeof(pthread_mutex_t));
}

FileDescriptor SessionFile::duplicate() const { return FileDescriptor(fcntl(file_.get(), F_DUPFD_CLOEXEC, 0)); }

void SessionFile::read_record(std::uint64_t offset, std::span<std::byte> out) const {
  const auto at = static_cast<off_t>(agent::kRecordOffset + offset);
  if (pread(file_.get(), out.data(), out.size(), at) != static_cast<ssize_t>(out.size()))
    fail("{} is cut short", path());
}

// The path comes from the process's memory, so only a name that we could have made is touched.
void SessionFile::remove_stale(pid_t pid, const std::string& path) {
  for (const char* folder : kFolders) {
    const std::string name(file_name(path));
    if (path == format("{}/{}", folder, name) && name.starts_with(kNameStart)) {
      unlinkat(open_folder(pid, folder).get(), name.c_str(), 0);
    }
  }
}

void SessionFile::create(pid_t pid, Announce announce) {
  std::uint64_t secret = 0;
  if (getrandom(&secret, sizeof secret, 0) != sizeof secret) fail_with_errno("get", "a random name");
  name_ = format("{}{:016x}", kNameStart, secret);
  for (const char* folder : kFolders) {
    folder_path_ = folder;
    folder_ = open_folder(pid, folder);
    announce(path());
    file_ = FileDescriptor(openat(folder_.get(), name_.c_str(), O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
    if (file_.get() >= 0) return;
  }
  fail("none of its /dev/shm, /tmp and /run can be written to, and the record has to be in one");
}

void SessionFile::fill(pid_t pid, const std::string& image, std::uint32_t flags, std::uint64_t overhead_bytes) {
  // The last of the four ids is the one that files are opened with.
  const std::string ids(field_of(read_proc_file(pid, "status"), "Uid"));
  const auto user = static_cast<uid_t>(std::strtoul(ids.c_str() + ids.rfind('\t') + 1, nullptr, 10));
  if (fchmod(file_.get(), 0600) != 0 || fchown(file_.get(), user, -1) != 0) fail_with_errno("hand over", path());

  record::Header header{};
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  header.start_ns = nanoseconds(now);
  header.pid = pid;
  header.overhead_bytes = overhead_bytes;
  const long bytes = record::create(file_.get(), agent::kRecordOffset, header, flags, page_bytes());
  errno = bytes < 0 ? static_cast<int>(-bytes) : ENOSPC;
  std::string start = image;
  start.resize(agent::kOwnerOffset + sizeof(pthread_mutex_t));
  if (bytes < 0 || pwrite(file_.get(), start.data(), start.size(), 0) != static_cast<ssize_t>(start.size())) {
    fail_with_errno("write", path());
  }
  record_bytes_ = bytes;
}

void SessionFile::hold_owner_mutex() {
  owner_ = mmap(nullptr, sizeof(pthread_mutex_t), PROT_READ | PROT_WRITE, MAP_SHARED, file_.get(), agent::kOwnerOffset);
  if (owner_ == MAP_FAILED) fail_with_errno("map", path());
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST);
  auto* const mutex = static_cast<pthread_mutex_t*>(owner_);
  // The agent reads the futex, which glibc puts first.
  static_assert(offsetof(pthread_mutex_t, __data.__lock) == 0);
  if (pthread_mutex_init(mutex, &attributes) != 0 || pthread_mutex_lock(mutex) != 0) {
    fail("this kernel has no robust futexes, by which the process would see that thimble has ended");
  }
}

}  // namespace thimble::heap
