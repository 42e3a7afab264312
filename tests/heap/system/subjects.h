// Running the programs in ../subjects under `thimble mem`.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <string>
#include <vector>

#include "base/byte_size.h"
#include "base/function_ref.h"
#include "heap/profile/profile_json.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"

namespace thimble::testing {

using Words = std::vector<std::string>;

inline Words operator+(Words first, const Words& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

inline std::string subject(const std::string& name) { return SUBJECTS_FOLDER "/" + name; }

inline double mib(std::uint64_t bytes) { return static_cast<double>(bytes) / kMiB; }

inline bool has(const std::string& text, const std::string& part) { return text.find(part) != std::string::npos; }

inline bool eventually(FunctionRef<bool()> condition) {
  // What has held once is not asked again, since it need not hold twice.
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::minutes(1);
  for (; std::chrono::steady_clock::now() < deadline; usleep(1000)) {
    if (condition()) return true;
  }
  return false;
}

inline bool says(const RunningProgram& program, const std::string& text) {
  return eventually([&] { return has(program.out_so_far(), text); });
}

struct Measured {
  ProgramResult result;
  heap::Profile profile;  // Empty if none was saved.

  // The one whose allocations were of `bytes` each, or null.
  const heap::Site* site_of_size(std::uint64_t bytes) const {
    for (const heap::Process& process : profile.processes) {
      for (const heap::Site& site : process.sites) {
        if (site.usage.allocated_bytes == bytes * site.usage.allocations) return &site;
      }
    }
    return nullptr;
  }
};

// The functions of the stack that allocated `bytes`, innermost first, less the C library's.
std::string functions_of(const Measured& measured, std::uint64_t bytes);

inline Measured with_profile(ProgramResult result, const std::string& path) {
  return {std::move(result), access(path.c_str(), R_OK) == 0 ? heap::load_profile(path) : heap::Profile()};
}

inline Measured mem_run(const Words& command, const Words& flags = {}, const RunOptions& options = {}) {
  const TemporaryFolder folder;
  const std::string saved = folder.path("heap.json");
  return with_profile(run_program(Words{THIMBLE_MEM, "run", "--json", saved} + flags + Words{"--"} + command, options),
                      saved);
}

// `thimble mem attach`, from when it has attached or given up.
class Attached {
 public:
  explicit Attached(const RunningProgram& target, const Words& flags = {})
      : thimble_(Words{THIMBLE_MEM, "attach", std::to_string(target.pid()), "--json", folder_.path("heap.json")} +
                 flags) {
    eventually([this] { return has(thimble_.err_so_far(), "\n"); });
  }

  pid_t pid() const { return thimble_.pid(); }

  Measured wait() { return with_profile(thimble_.wait(), folder_.path("heap.json")); }

  Measured interrupt() {
    kill(pid(), SIGINT);
    return wait();
  }

 private:
  TemporaryFolder folder_;
  RunningProgram thimble_;
};

// Attaches to a subject that waits for SIGUSR1, for as long as its operation takes.
inline Measured mem_attach(RunningProgram& target, const Words& flags = {}) {
  EXPECT_TRUE(says(target, "ready"));
  Attached attached(target, flags);
  kill(target.pid(), SIGUSR1);
  EXPECT_TRUE(says(target, "done")) << target.err_so_far();
  return attached.interrupt();
}

// Why this user may not trace a process that is not its child, or nothing. It asks the kernel, not the code under test.
std::string ptrace_refusal();

}  // namespace thimble::testing

#define SKIP_WITHOUT_PTRACE() \
  if (const std::string reason = ::thimble::testing::ptrace_refusal(); !reason.empty()) GTEST_SKIP() << reason
