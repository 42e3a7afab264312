// Runs a command as a user would, without a shell, and captures what it prints.
#pragma once

#include <sys/types.h>

#include <chrono>
#include <ostream>
#include <string>
#include <vector>

#include "base/file.h"

namespace thimble::testing {

struct RunOptions {
  std::string input;                     // All of standard input.
  std::vector<std::string> environment;  // "NAME=value" sets a variable, and "NAME" removes it.
  std::string folder;                    // The working folder; the test's own if empty.
  std::chrono::seconds timeout{300};     // After which the program is killed and wait() throws.
};

struct ProgramResult {
  int status = 0;  // The exit status; 128 + the signal if one ended the program; 127 if it could not be started.
  std::string out;
  std::string err;
};

std::ostream& operator<<(std::ostream& stream, const ProgramResult& result);

// A program that runs beside the test. It is killed on destruction unless it has been waited for.
class RunningProgram {
 public:
  // `command[0]` is looked up in PATH unless it holds a slash.
  explicit RunningProgram(const std::vector<std::string>& command, const RunOptions& options = {});
  RunningProgram(const RunningProgram&) = delete;
  RunningProgram& operator=(const RunningProgram&) = delete;
  ~RunningProgram();

  pid_t pid() const { return pid_; }
  std::string out_so_far() const;
  std::string err_so_far() const;

  ProgramResult wait();

 private:
  std::string name_;
  FileDescriptor out_;
  FileDescriptor err_;
  std::chrono::steady_clock::time_point deadline_;
  pid_t pid_ = -1;
};

inline ProgramResult run_program(const std::vector<std::string>& command, const RunOptions& options = {}) {
  return RunningProgram(command, options).wait();
}

}  // namespace thimble::testing
