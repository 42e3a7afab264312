#include "heap/watch/live_source.h"

#include <algorithm>

#include "base/error.h"
#include "heap/probe/settings.h"
#include "heap/proc/proc_files.h"
#include "heap/profile/record_folder.h"

namespace thimble::heap {
namespace {

// A forked child has its parent's record mapped too.
std::string record_of(pid_t pid) {
  const std::string maps = read_proc_file(pid, "maps");
  const std::string start = format("/{}-", pid);
  for (const Mapping& mapping : parse_mappings(maps)) {
    if (mapping.name.ends_with(kRecordEnding) && mapping.name.find(start) != std::string::npos) return mapping.name;
  }
  return {};
}

bool has_ended(pid_t pid) {
  const char state = state_of(pid, pid);
  return state == '\0' || state == 'Z';
}

}  // namespace

LiveSource::LiveSource(std::string folder, const SymbolSearch& search) : path_(std::move(folder)), files_(search) {}

LiveSource::LiveSource(const AttachSettings& settings)
    : path_(record_of(settings.pid)), is_one_record_(true), files_({"", settings.debug_folders}) {
  if (path_.empty()) attachment_ = std::make_unique<Attachment>(settings);
}

bool LiveSource::keep_up() { return attachment_ ? attachment_->keep_up() : !std::ranges::all_of(running_, has_ended); }

Profile LiveSource::now() {
  Profile profile = attachment_      ? attachment_->so_far()
                    : is_one_record_ ? read_record_file(path_, files_)
                                     : read_record_folder(path_, files_);
  if (profile.processes.empty()) fail("{} holds no heap record", path_);
  running_.clear();
  for (const Process& process : profile.processes) {
    if (!has_ended(static_cast<pid_t>(process.pid))) running_.push_back(static_cast<pid_t>(process.pid));
  }
  const Moment moment = moment_of(profile, monotonic_ns());
  if (!first_) first_ = moment;
  set_growth(profile, *first_, moment);
  return profile;
}

}  // namespace thimble::heap
