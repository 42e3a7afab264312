#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "cli/doctor/findings.h"
#include "engine/cuda_plugin.h"
#include "kernels/kernel_set.h"
#include "tasks/device.h"
#include "tasks/device_check.h"

namespace thimble::cli {
namespace {

// A driver may first have to compile the kernels for a GPU that the build did not know.
constexpr unsigned kPatienceSeconds = 120;

std::string check_set(const kernels::KernelSet& set) {
  for (const Precision precision : {Precision::full, Precision::half})
    tasks::check_engine(tasks::Context({.kernels = &set, .precision = precision}));
  return "passed";
}

std::string check_gpu() {
  std::shared_ptr<engine::Engine> gpu;
  try {
    gpu = tasks::context_on(engine::cuda_plugin(), {}).place_for(model::make_network("empty", {})).engine;
  } catch (const Error& error) {
    const std::string_view reason = error.what();
    return format("none: {}", reason.substr(0, reason.find('\n')));
  }
  for (const Precision precision : {Precision::full, Precision::half})
    tasks::check_engine(tasks::context_on(engine::cuda_plugin(), {.precision = precision}));
  return format("passed: {}, with {} free", gpu->description(), format_byte_size(gpu->free_device_bytes().value_or(0)));
}

[[noreturn]] void find_and_exit(int report, FunctionRef<std::string()> find) {
  alarm(kPatienceSeconds);
  std::string text;
  bool has_failed = false;
  try {
    text = find();
  } catch (const std::exception& error) {
    text = error.what();
    has_failed = true;
  }
  _exit(write(report, text.data(), text.size()) != std::ssize(text) || has_failed ? 1 : 0);
}

}  // namespace

Finding found_apart(std::string name, FunctionRef<std::string()> find) {
  const FileDescriptor report(memfd_create("finding", MFD_CLOEXEC));
  const pid_t child = report.get() >= 0 ? fork() : -1;
  if (child < 0) fail_with_errno("start", "a process");
  if (child == 0) find_and_exit(report.get(), find);
  int status = 0;
  while (waitpid(child, &status, 0) < 0 && errno == EINTR) continue;
  if (WIFSIGNALED(status)) {
    const bool hung = WTERMSIG(status) == SIGALRM;
    return {std::move(name), hung ? format("no answer in {} s", kPatienceSeconds) : strsignal(WTERMSIG(status)), true};
  }
  std::string text(static_cast<std::size_t>(lseek(report.get(), 0, SEEK_END)), '\0');
  if (pread(report.get(), text.data(), text.size(), 0) != std::ssize(text)) fail_with_errno("read", "a finding");
  return {std::move(name), std::move(text), status != 0};
}

// This process never asks for the default set, which would give back the pages of the others.
Findings kernel_checks() {
  Findings findings{found_apart("in use", [] { return std::string(kernels::default_set().name); })};
  for (const kernels::KernelSet* set : kernels::supported_sets()) {
    findings.push_back(found_apart(set->name, [&] {
      setenv("THIMBLE_TARGET", set->name, 1);
      return check_set(kernels::default_set());
    }));
  }
  findings.push_back(found_apart("GPU", [] { return check_gpu(); }));
  return findings;
}

}  // namespace thimble::cli
