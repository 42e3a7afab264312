#include "heap/attach/attachment.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "base/pages.h"
#include "heap/attach/refusals.h"
#include "heap/attach/session_file.h"
#include "heap/attach/slot_patcher.h"
#include "heap/core/record_layout.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/record_folder.h"
#include "heap/profile/symbolizer.h"
#include "heap/watch/process_watch.h"

namespace thimble::heap {
namespace {

using agent::Control;

class AgentImage {
 public:
  explicit AgentImage(const std::string& path) : bytes_(read_text_file(path, agent::kLargestImageBytes)) {
    if (bytes_.size() >= sizeof header_) std::memcpy(&header_, bytes_.data(), sizeof header_);
    if (header_.bootstrap_begin >= header_.bootstrap_end || header_.bootstrap_end > bytes_.size()) {
      fail("{} is damaged", path);
    }
  }

  std::size_t bootstrap_bytes() const { return header_.bootstrap_end - header_.bootstrap_begin; }

  std::uint64_t checksum() const {
    std::uint64_t hash = 0xcbf29ce484222325;
    for (const unsigned char byte : bytes_) hash = (hash ^ byte) * 0x100000001b3;
    return hash;
  }

  // Both open with the address of the Control.
  std::string whole(std::uint64_t control) const { return pointing_to(control, bytes_); }
  std::string bootstrap(std::uint64_t control) const {
    return pointing_to(control, bytes_.substr(header_.bootstrap_begin, bootstrap_bytes()));
  }

 private:
  static std::string pointing_to(std::uint64_t control, std::string bytes) {
    return bytes.replace(0, sizeof control, reinterpret_cast<const char*>(&control), sizeof control);
  }

  std::string bytes_;
  agent::ImageHeader header_{};
};

template <class Condition>
bool wait_for(int milliseconds, Condition condition) {
  for (int waited = 0; !condition(); ++waited) {
    if (waited == milliseconds) return false;
    usleep(1000);
  }
  return true;
}

// The last of its ids is the one in its own namespace.
std::uint32_t pid_as_seen_by_itself(pid_t pid) {
  const std::string ids(field_of(read_proc_file(pid, "status"), "NSpid"));
  return ids.empty() ? pid : std::strtoul(ids.c_str() + ids.rfind('\t') + 1, nullptr, 10);
}

}  // namespace

class Attachment::Session {
 public:
  explicit Session(const AttachSettings& settings)
      : pid_(settings.pid), memory_(pid_, RemoteMemory::Access::kReadAndWrite) {}
  ~Session() { detach(); }

  void attach(const AttachSettings& settings) {
    check_access(pid_, memory_);
    const std::string status = read_proc_file(pid_, "status");
    if (!settings.despite_seccomp) check_seccomp(status, read_proc_file(getpid(), "status"));
    identity_.parent_pid = number_field_of(status, "PPid");
    identity_.command = command_of(pid_);
    subject_ = format("process {} ({})", pid_, identity_.command_line());
    const AgentImage image(settings.agent_path);
    list_.emplace(pid_, memory_);
    const std::vector<Link> links = settled_links();
    plan_ = plan_hooks(lasting_modules(links), image.bootstrap_bytes());
    choose_stacks(settings);
    install(image);
    file_.emplace(pid_, image.whole(plan_.control_address), plan_.record_flags | record::kHasSites | record::kAttached,
                  settings.overhead_bytes, [this](const std::string& path) { write_request(path); });
    // Counting starts for all slots at once. Otherwise a block could be seen to come, and not to go.
    patcher_.emplace(pid_, memory_, *list_, plan_);
    patcher_->hook(links);
    set_active(true);
    const std::string root = format("/proc/{}/root", pid_);
    symbols_.emplace(SymbolSearch{root, settings.debug_folders});
    watch_.emplace(pid_, file_->duplicate(), agent::kRecordOffset);
    growth_ = settings.growth;
    start_ns_ = monotonic_ns();
    look();
  }

  const std::string& subject() const { return subject_; }

  bool keep_up() {
    const std::optional<Control> control = read_control();
    if (!control) return false;
    throw_if_failed(*control);
    look();
    try {
      if (const auto links = list_->links()) patcher_->hook(*links);
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch): the list changed as it was read; the next call will do.
    }
    return true;
  }

  Profile finish() {
    const bool ended = !keep_up();
    detach();
    Profile profile = so_far();
    if (growth_) set_growth(profile, moments_);
    if (ended)
      profile.not_seen.emplace_back("Anything after the process ended or called exec, which it did while attached.");
    for (const std::string& gap : patcher_->not_seen()) profile.not_seen.push_back(gap);
    if (!why_no_stacks_.empty()) profile.not_seen.push_back(format("Callers beyond the first: {}.", why_no_stacks_));
    profile.not_seen.emplace_back("Child processes, and calls through pointers to malloc taken earlier.");
    profile.not_seen.push_back(usual_gap(profile));
    return profile;
  }

  Profile so_far() {
    // Once the process has ended, so has its own view of the files.
    if (access(format("/proc/{}/root", pid_).c_str(), X_OK) != 0) symbols_.emplace(SymbolSearch{"", debug_folders_});
    Profile profile = {.route = "attach", .subject = subject_};
    Symbolizer symbolizer(profile, *symbols_);
    const auto read = [&](std::uint64_t offset, std::span<std::byte> out) { file_->read_record(offset, out); };
    const auto locate = [&](const CodePlace& place) {
      return symbolizer.locate({patcher_->file_at(place.return_address), place.return_address});
    };
    Record record = read_record({file_->path(), file_->record_bytes(), read}, locate);
    record.process.parent_pid = identity_.parent_pid;
    record.process.command = identity_.command;
    profile.overhead_bytes = record.overhead_bytes;
    profile.processes.push_back(std::move(record.process));
    for (const std::string& gap : record.unmeasured) profile.add_unmeasured(gap);
    profile.not_seen.insert(profile.not_seen.end(), record.not_seen.begin(), record.not_seen.end());
    combine_peaks(profile);
    return profile;
  }

 private:
  // Stacks take one more system call than --despite-seccomp has always promised to stay within.
  void choose_stacks(const AttachSettings& settings) {
    debug_folders_ = settings.debug_folders;
    if (plan_.find_object_address == 0) why_no_stacks_ = "they take glibc 2.35 or later";
    if (settings.despite_seccomp) why_no_stacks_ = "the seccomp filter might forbid following them";
    if (!settings.stacks) why_no_stacks_ = "they were not asked for";
  }

  void look() {
    watch_->look({.is_hurried = true});
    watch_->answer(0);
    if (!is_moment_due(growth_, moments_.size(), start_ns_)) return;
    const auto read = [&](std::uint64_t offset, std::span<std::byte> out) { file_->read_record(offset, out); };
    add_to_moment({file_->path(), file_->record_bytes(), read}, moments_.emplace_back(Moment{monotonic_ns()}));
  }

  std::vector<Link> settled_links() const {
    std::optional<std::vector<Link>> links;
    const bool settled = wait_for(2000, [&] {
      try {
        links = list_->links();
      } catch (const Error&) {
        if (!is_readable()) throw;
      }
      return links.has_value();
    });
    if (!settled) fail("it is in the middle of loading libraries; try again");
    return *links;
  }

  std::vector<LoadedModule> lasting_modules(const std::vector<Link>& links) const {
    std::vector<LoadedModule> modules;
    for (const Link& link : links) {
      modules.push_back(list_->open(link));
      if (list_->is_loader(link)) break;
    }
    return modules;
  }

  // The magic goes last, so that a thimble that is killed leaves either a whole bootstrap or none.
  void install(const AgentImage& image) {
    const auto found = memory_.read<Control>(plan_.control_address);
    if (found.magic == agent::kControlMagic) {
      if (found.image_checksum != image.checksum())
        fail("it holds the hooks of another build of thimble until it restarts");
      set_active(false);
      const std::string_view path(found.request.path, strnlen(found.request.path, sizeof found.request.path));
      if (found.request.pid == pid_as_seen_by_itself(pid_)) SessionFile::remove_stale(pid_, std::string(path));
      session_ = found.request.session;
      return;
    }
    Control fresh = plan_.control;
    fresh.image_checksum = image.checksum();
    fresh.page_bytes = page_bytes();
    memory_.write_value(plan_.control_address, fresh);
    const std::string bootstrap = image.bootstrap(plan_.control_address);
    memory_.write(plan_.bootstrap_address, std::as_bytes(std::span(bootstrap)));
    memory_.write_value(plan_.control_address, agent::kControlMagic);
  }

  void write_request(const std::string& path) {
    session_ = session_ % UINT32_MAX + 1;
    agent::Request request = {session_, pid_as_seen_by_itself(pid_),
                              why_no_stacks_.empty() ? plan_.find_object_address : 0};
    path.copy(request.path, sizeof request.path - 1);
    memory_.write_value(plan_.control_address + offsetof(Control, request), request);
  }

  void set_active(bool active) const {
    memory_.write_value(plan_.control_address + offsetof(Control, active), std::uint32_t{active});
  }

  bool is_readable() const {
    std::byte byte{};
    // Address 0 is never mapped, so only a process that is gone gives no error.
    return pread(memory_.descriptor(), &byte, 1, 0) != 0;
  }

  std::optional<Control> read_control() const {
    Control control{};
    const bool alive = memory_.try_read(plan_.control_address, std::as_writable_bytes(std::span(&control, 1)));
    return alive ? std::optional(control) : std::nullopt;
  }

  void throw_if_failed(const Control& control) const {
    if (control.failed_session != session_) return;
    const int error = static_cast<int>(-control.error);
    if (error == EDEADLK) fail("process {} stopped counting: one of its threads stayed suspended inside malloc", pid_);
    fail("process {} could not load the hooks from {}: {}{}", pid_, file_->path(), std::strerror(error),
         error == EACCES || error == EPERM ? " (a sandbox, or a rule against new executable memory)" : "");
  }

  // Lets calls in progress finish, and gives a busy process the chance to release its tables.
  void wait_for_the_agent() const {
    const std::optional<Control> control = read_control();
    if (!control || control->agent == 0) return;
    const std::uint64_t state = control->agent + agent::kStateOffset;
    wait_for(200, [&] { return memory_.read<std::uint32_t>(state) == 0; });
    wait_for(10, [&] { return memory_.read<std::uint32_t>(state + sizeof(std::uint32_t)) == 0; });
  }

  void detach() noexcept {
    if (!patcher_ || std::exchange(detached_, true)) return;
    try {
      set_active(false);
      wait_for_the_agent();
      patcher_->restore(settled_links());
    } catch (const std::exception&) {
      return;  // It has ended, or keeps hooks that only pass calls on.
    }
  }

  pid_t pid_;
  RemoteMemory memory_;
  Process identity_;
  std::string subject_;
  std::optional<ModuleList> list_;
  HookPlan plan_;
  std::optional<SessionFile> file_;
  std::optional<SlotPatcher> patcher_;
  std::optional<ProcessWatch> watch_;
  std::optional<SymbolFiles> symbols_;
  std::vector<std::string> debug_folders_;
  std::string why_no_stacks_;
  std::optional<Period> growth_;
  std::vector<Moment> moments_;
  std::uint64_t start_ns_ = 0;
  std::uint32_t session_ = 0;
  bool detached_ = false;
};

Attachment::Attachment(const AttachSettings& settings) : session_(std::make_unique<Session>(settings)) {
  try {
    session_->attach(settings);
  } catch (const Error& error) {
    fail("cannot attach to process {}: {}", settings.pid, error.what());
  }
}

Attachment::~Attachment() = default;

const std::string& Attachment::subject() const { return session_->subject(); }

bool Attachment::keep_up() { return session_->keep_up(); }

Profile Attachment::so_far() { return session_->so_far(); }

Profile Attachment::finish() { return session_->finish(); }

}  // namespace thimble::heap
