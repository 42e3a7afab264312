// thimble watch.
//
// SIGHUP reads the configuration again. What the service can take while it runs, it takes. For anything else the
// program starts afresh in the same process, which is the only way to have its memory as the budget was drawn up for.
// It hands on the text that was running, and goes back to that if the new one turns out not to work.
#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/error.h"
#include "base/file.h"
#include "base/helper_program.h"
#include "cli/args/command_line.h"
#include "cli/args/signals.h"
#include "report/text.h"
#include "watch/service.h"
#include "watch/systemd.h"

namespace thimble::cli {
namespace {

constexpr watch::Log kLog{print_note, print_warning};
// Each names a descriptor of a configuration's text.
constexpr char kTextVariable[] = "THIMBLE_WATCH_TEXT";
constexpr char kFallbackVariable[] = "THIMBLE_WATCH_FALLBACK";
// For what is still queued: when told to stop, and when the sources have ended by themselves.
constexpr double kHastySeconds = 2;
constexpr double kPatientSeconds = 30;

std::atomic<bool> wants_reload = false;

struct WatchArguments {
  std::string path;
  bool checks = false;
  bool exports = false;
};

void mask_hang_up(int how) {
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGHUP);
  pthread_sigmask(how, &signals, nullptr);
}

std::optional<std::string> take_handed_on(const char* variable) {
  const char* const value = std::getenv(variable);
  if (value == nullptr) return std::nullopt;
  const FileDescriptor descriptor(static_cast<int>(std::strtol(value, nullptr, 10)));
  unsetenv(variable);
  lseek(descriptor.get(), 0, SEEK_SET);
  return read_text(descriptor.get(), "the configuration", watch::kMostConfigBytes);
}

[[noreturn]] void start_afresh(const std::string& path, const std::string& text,
                               const std::optional<std::string>& fallback) {
  // Until the new program has its handler, another SIGHUP would end it.
  mask_hang_up(SIG_BLOCK);
  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_CLOEXEC);
  const auto hand_on = [](const char* variable, const std::string& content) {
    setenv(variable,
           std::to_string(dup(InputFile(std::as_bytes(std::span(content)), "the configuration").descriptor())).c_str(),
           1);
  };
  hand_on(kTextVariable, text);
  if (fallback) hand_on(kFallbackVariable, *fallback);
  become_helper("watch", std::vector<std::string>{"--", path});
}

// Returns the new text if only a fresh start can take it.
std::optional<std::string> reload(const std::string& path, watch::Service& service, std::string& running) {
  try {
    std::string text = read_text_file(path, watch::kMostConfigBytes);
    if (!service.reconfigure(watch::parse_config(text, path))) return text;
    running = std::move(text);
    print_note(format("{} is reloaded", path));
  } catch (const Error& error) {
    print_warning(format("{}; the old settings go on", error.what()));
  }
  return std::nullopt;
}

int serve(const std::string& path) {
  const std::atomic<bool>& stop = defer_interruptions();
  struct sigaction action{};
  action.sa_handler = [](int) { wants_reload = true; };
  action.sa_flags = SA_RESTART;
  sigaction(SIGHUP, &action, nullptr);
  mask_hang_up(SIG_UNBLOCK);

  const std::optional<std::string> handed_on = take_handed_on(kTextVariable);
  const std::optional<std::string> fallback = take_handed_on(kFallbackVariable);
  std::string text = handed_on ? *handed_on : read_text_file(path, watch::kMostConfigBytes);
  std::optional<watch::Service> service;
  try {
    service.emplace(watch::parse_config(text, path), kLog, stop);
  } catch (const Error& error) {
    if (!fallback) throw;
    print_warning(format("{}\n  going back to the old settings", error.what()));
    start_afresh(path, *fallback, std::nullopt);
  }
  if (fallback) print_note(format("{} is reloaded", path));
  watch::notify_systemd("READY=1");

  std::optional<std::string> next;
  service->run([&] {
    if (wants_reload.exchange(false)) next = reload(path, *service, text);
    return !next;
  });
  watch::notify_systemd(next ? "RELOADING=1" : "STOPPING=1");
  const watch::PostOffice::Ending ending = service->close(stop || next ? kHastySeconds : kPatientSeconds);
  if (next && !stop) start_afresh(path, *next, text);
  // A signal is the usual way for a service to end, whatever it was waiting for.
  const int status = service->has_source_failed() || (!stop && !ending.has_delivered_all) ? kFailure : kSuccess;
  if (ending.has_stuck_thread) _exit(status);
  return status;
}

int check(const watch::Config& config) {
  for (const std::string& warning : watch::check_config(config, kLog)) print_warning(warning);
  print(format("{} is sound: {} and {}\n", report::printable(config.path),
               report::count_of(config.cameras.size(), "camera"), report::count_of(config.outputs.size(), "output")));
  return kSuccess;
}

int export_record(const watch::Config& config) {
  if (!config.record) fail("{} keeps no record", config.path);
  watch::Record record(*config.record, watch::Record::Access::read);
  watch::Search search;
  for (std::string rows = watch::Record::csv_heading(); !rows.empty(); rows = record.next_csv_rows(search)) print(rows);
  return kSuccess;
}

void define_watch(Command& command) {
  auto& arguments = command.keep<WatchArguments>();
  command.positional("CONFIG", arguments.path, "A YAML file of cameras, zones, rules and outputs").required();
  command.flag("--check", arguments.checks, "Only check it, with its models and its allow-list");
  command.flag("--export-csv", arguments.exports, "Only print its record, newest first");
  command.footer(
      "The least that it needs:\n"
      "  cameras:\n"
      "    gate:\n"
      "      source: rtsp://camera/stream\n"
      "      plates: {}          # Or detect: {model: yolo.onnx, classes: [person]}\n"
      "Events are lines of JSON on standard output. SIGHUP reloads the file.");
  command.action([&arguments] {
    if (arguments.checks && arguments.exports) throw UsageError("give --check or --export-csv, not both");
    if (!arguments.checks && !arguments.exports) return serve(arguments.path);
    const watch::Config config =
        watch::parse_config(read_text_file(arguments.path, watch::kMostConfigBytes), arguments.path);
    return arguments.checks ? check(config) : export_record(config);
  });
}

}  // namespace
}  // namespace thimble::cli

int main(int argc, char** argv) {
  return thimble::cli::run_main(argc, argv, "thimble watch",
                                "Watch cameras as a service: zones, an allow-list, outputs and a record",
                                [](thimble::cli::Command& command) { thimble::cli::define_watch(command); });
}
