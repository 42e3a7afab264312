// Follows the program into those it starts, even with an environment of its own making, and leaves a note of each, so
// that one that cannot be measured is reported. These run between vfork and exec, and may use only the stack.
#include <alloca.h>
#include <dlfcn.h>
#include <spawn.h>
#include <unistd.h>

#include <cstdarg>
#include <cstring>

#include "heap/preload/interposer.h"
#include "heap/probe/probe.h"
#include "heap/probe/record_folder.h"
#include "heap/probe/settings.h"
#include "thimble/export.h"

namespace thimble::heap {
namespace {

using Words = char* const*;

constexpr char kPreload[] = "LD_PRELOAD=";

struct Real {
  decltype(&::execve) execve;
  decltype(&::execvpe) execvpe;
  decltype(&::fexecve) fexecve;
  decltype(&::posix_spawn) posix_spawn;
  decltype(&::posix_spawnp) posix_spawnp;
  const char* probe_path;
};

template <class Pointer>
void find_next(Pointer& pointer, const char* name) {
  pointer = reinterpret_cast<Pointer>(dlsym(RTLD_NEXT, name));
}

// Also a constructor, because dlsym is not safe after a fork.
const Real& real() {
  static Real found;
  if (found.probe_path != nullptr) return found;
  const interposer::Busy ours;
  find_next(found.execve, "execve");
  find_next(found.execvpe, "execvpe");
  find_next(found.fexecve, "fexecve");
  find_next(found.posix_spawn, "posix_spawn");
  find_next(found.posix_spawnp, "posix_spawnp");
  Dl_info info{};
  found.probe_path = dladdr(&found, &info) != 0 ? info.dli_fname : "";
  return found;
}

[[gnu::constructor]] void find_early() { real(); }

bool starts_with(const char* text, const char* start) { return std::strncmp(text, start, std::strlen(start)) == 0; }

// Returns launch(environment), with the probe and its settings put back if they are missing.
template <class Launch>
int with_probe(const Settings& settings, Words environment, Launch launch) {
  std::size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  auto** const changed = static_cast<const char**>(alloca((count + 3) * sizeof(char*)));
  const char** end = changed;
  const char* preloaded = "";
  bool has_settings = false;
  for (std::size_t i = 0; i < count; ++i) {
    has_settings |=
        starts_with(environment[i], kSettingsVariable) && environment[i][sizeof kSettingsVariable - 1] == '=';
    if (starts_with(environment[i], kPreload)) {
      preloaded = environment[i] + sizeof kPreload - 1;
    } else {
      *end++ = environment[i];
    }
  }
  if (!has_settings) *end++ = settings.variable;
  // The probe must come before any allocator that the program adds.
  const char* const probe = real().probe_path;
  auto* const preload = static_cast<char*>(alloca(sizeof kPreload + std::strlen(probe) + 1 + std::strlen(preloaded)));
  char* text = stpcpy(preload, kPreload);
  if (!starts_with(preloaded, probe)) text = stpcpy(stpcpy(text, probe), *preloaded != '\0' ? ":" : "");
  stpcpy(text, preloaded);
  *end++ = preload;
  *end = nullptr;
  return launch(const_cast<Words>(changed));
}

template <class Launch>
int replace_process(const char* program, Words environment, Launch launch) {
  const Settings* const settings = probe_settings();
  if (settings == nullptr) return launch(environment);
  const FileInFolder note(*settings, getpid(), MonotonicClock::now_ns(), kLaunchEnding);
  note.link_to(program);
  before_exec();
  const int result = with_probe(*settings, environment, launch);
  after_failed_exec();
  note.remove();
  return result;
}

int spawn(decltype(&::posix_spawn) next, pid_t* pid, const char* program, const posix_spawn_file_actions_t* actions,
          const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  const Settings* const settings = probe_settings();
  if (settings == nullptr) return next(pid, program, actions, attributes, arguments, environment);
  const std::uint64_t before_ns = MonotonicClock::now_ns();
  pid_t unwanted = 0;
  if (pid == nullptr) pid = &unwanted;
  const int error = with_probe(*settings, environment, [&](Words changed) {
    return next(pid, program, actions, attributes, arguments, changed);
  });
  if (error == 0) FileInFolder(*settings, *pid, before_ns, kLaunchEnding).link_to(program);
  return error;
}

// Collects the words of an execl call, up to the null, and calls `execute` with them.
int execute_list(decltype(&::execve) execute, const char* program, const char* first, va_list rest,
                 bool has_environment) {
  va_list counted;
  va_copy(counted, rest);
  std::size_t count = 0;
  for (const char* next = first; next != nullptr; next = va_arg(counted, const char*)) ++count;
  va_end(counted);
  auto** const arguments = static_cast<const char**>(alloca((count + 1) * sizeof(char*)));
  arguments[0] = first;
  for (std::size_t i = 1; i <= count; ++i) arguments[i] = va_arg(rest, const char*);
  return execute(program, const_cast<Words>(arguments), has_environment ? va_arg(rest, Words) : environ);
}

}  // namespace

extern "C" {

THIMBLE_API int execve(const char* path, Words arguments, Words environment) noexcept {
  return replace_process(path, environment, [&](Words changed) { return real().execve(path, arguments, changed); });
}

THIMBLE_API int execvpe(const char* name, Words arguments, Words environment) noexcept {
  return replace_process(name, environment, [&](Words changed) { return real().execvpe(name, arguments, changed); });
}

THIMBLE_API int fexecve(int file, Words arguments, Words environment) noexcept {
  return replace_process(arguments[0] != nullptr ? arguments[0] : "", environment,
                         [&](Words changed) { return real().fexecve(file, arguments, changed); });
}

THIMBLE_API int execv(const char* path, Words arguments) noexcept { return ::execve(path, arguments, environ); }

THIMBLE_API int execvp(const char* name, Words arguments) noexcept { return ::execvpe(name, arguments, environ); }

THIMBLE_API int execl(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = execute_list(::execve, path, first, rest, false);
  va_end(rest);
  return result;
}

THIMBLE_API int execle(const char* path, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = execute_list(::execve, path, first, rest, true);
  va_end(rest);
  return result;
}

THIMBLE_API int execlp(const char* name, const char* first, ...) noexcept {
  va_list rest;
  va_start(rest, first);
  const int result = execute_list(::execvpe, name, first, rest, false);
  va_end(rest);
  return result;
}

THIMBLE_API int posix_spawn(pid_t* pid, const char* path, const posix_spawn_file_actions_t* actions,
                            const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(real().posix_spawn, pid, path, actions, attributes, arguments, environment);
}

THIMBLE_API int posix_spawnp(pid_t* pid, const char* name, const posix_spawn_file_actions_t* actions,
                             const posix_spawnattr_t* attributes, Words arguments, Words environment) {
  return spawn(real().posix_spawnp, pid, name, actions, attributes, arguments, environment);
}

}  // extern "C"
}  // namespace thimble::heap
