#include <sys/stat.h>

#include <algorithm>
#include <charconv>
#include <nlohmann/json.hpp>
#include <span>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"
#include "heap/core/record_layout.h"
#include "heap/profile/json_keys.h"
#include "heap/profile/profile_json.h"
#include "heap/profile/record_folder.h"
#include "heap/profile/symbolizer.h"

namespace thimble::heap {
namespace {

using Json = nlohmann::json;

constexpr std::size_t kLargestJsonBytes = kGiB;
constexpr int kDeepestJson = 64;

// nlohmann's own conversion would turn -1 into the largest count there is.
std::uint64_t count_in(const Json& value, std::string_view name) {
  if (!value.is_number_unsigned()) fail("\"{}\" is not a whole number of 0 or more", name);
  return value.get<std::uint64_t>();
}

std::uint64_t count_at(const Json& object, const char* key) { return count_in(object.at(key), key); }

std::uint64_t count_if_at(const Json& object, const char* key) {
  return object.contains(key) ? count_at(object, key) : 0;
}

const Json::array_t& list_at(const Json& object, const char* key) {
  if (!object.at(key).is_array()) fail("\"{}\" is not a list", key);
  return object.at(key).get_ref<const Json::array_t&>();
}

std::span<const Json> list_if_at(const Json& object, const char* key) {
  return object.contains(key) ? list_at(object, key) : std::span<const Json>();
}

std::vector<std::uint64_t> counts_at(const Json& object, const char* key) {
  std::vector<std::uint64_t> counts;
  for (const Json& item : list_at(object, key)) counts.push_back(count_in(item, key));
  return counts;
}

std::string text_member(const Json& object, const char* key) {
  return object.contains(key) ? object.at(key).get<std::string>() : std::string();
}

std::vector<std::string> texts_at(const Json& object, const char* key) {
  std::vector<std::string> texts;
  for (const Json& item : list_at(object, key)) texts.push_back(item.get<std::string>());
  return texts;
}

std::vector<std::uint32_t> stack_from(const Json& json, std::size_t location_count) {
  std::vector<std::uint32_t> stack;
  for (const std::uint64_t index : counts_at(json, "stack")) {
    if (index >= location_count) fail("a stack names location {}, but there are only {}", index, location_count);
    stack.push_back(static_cast<std::uint32_t>(index));
  }
  return stack;
}

Site site_from(const Json& json, std::span<const JsonKey<Usage>> keys, std::size_t location_count) {
  Site site;
  for (const auto& key : keys) site.usage.*key.member = count_at(json, key.name);
  for (const auto& key : kGrowthKeys) site.usage.*key.member = count_if_at(json, key.name);
  site.stack = stack_from(json, location_count);
  return site;
}

// A kind that a later release has added is still resident memory.
Owner owner_from(const Json& json, std::size_t location_count) {
  const std::size_t kind = std::ranges::find(kOwnerKindNames, text_member(json, "kind")) - std::begin(kOwnerKindNames);
  return {kind < kOwnerKindCount ? static_cast<OwnerKind>(kind) : OwnerKind::kAnonymous, text_member(json, "name"),
          count_at(json, "bytes"), stack_from(json, location_count)};
}

Timeline timeline_from(const Json& json) {
  Timeline timeline = {count_at(json, "interval_ns"), count_at(json, "peak_ns"), counts_at(json, "highest_bytes"),
                       counts_at(json, "last_bytes")};
  if (timeline.highest_bytes.size() != timeline.last_bytes.size()) fail("the two lists of a timeline differ in length");
  return timeline;
}

std::string bytes_of_digits(const std::string& digits) {
  std::string bytes;
  for (const char* at = digits.c_str(); at != digits.c_str() + digits.size(); at += 2) {
    unsigned char byte = 0;
    if (std::from_chars(at, at + 2, byte, 16).ptr != at + 2) fail("a build id is not pairs of hexadecimal digits");
    bytes += static_cast<char>(byte);
  }
  return bytes;
}

Process process_from(const Json& json, std::size_t location_count) {
  Process process;
  process.pid = static_cast<std::uint32_t>(count_at(json, "pid"));
  process.parent_pid = static_cast<std::uint32_t>(count_at(json, "parent_pid"));
  process.forked = json.at("forked").get<bool>();
  process.command = texts_at(json, "command");
  for (const auto& key : kTotalsKeys) process.totals.*key.member = count_at(json, key.name);
  for (const auto& key : kLaterTotalsKeys) process.totals.*key.member = count_if_at(json, key.name);
  process.start_ns = count_if_at(json, "start_ns");
  process.duration_ns = count_if_at(json, "duration_ns");
  process.timeline = timeline_from(json.at("timeline"));
  if (json.contains("mmap_timeline")) process.mapped_timeline = timeline_from(json.at("mmap_timeline"));
  if (json.contains("rss_timeline")) process.resident_timeline = timeline_from(json.at("rss_timeline"));
  for (const Json& site : list_at(json, "sites")) process.sites.push_back(site_from(site, kUsageKeys, location_count));
  for (const Json& site : list_if_at(json, "mmap_sites")) {
    process.mapping_sites.push_back(site_from(site, kMappingUsageKeys, location_count));
  }
  for (const Json& owner : list_if_at(json, "resident_owners"))
    process.owners.push_back(owner_from(owner, location_count));
  return process;
}

Profile profile_from(const Json& json) {
  Profile profile;
  profile.route = text_member(json, "route");
  profile.subject = text_member(json, "subject");
  if (json.contains("exit_status")) profile.exit_status = static_cast<int>(count_at(json, "exit_status"));
  if (json.contains("signal")) profile.signal = static_cast<int>(count_at(json, "signal"));
  profile.overhead_bytes = count_at(json, "overhead_bytes");
  profile.lines_not_understood = count_if_at(json, "lines_not_understood");
  profile.calls_set_aside = count_if_at(json, "calls_set_aside");
  profile.not_seen = texts_at(json, "not_seen");
  if (json.contains("unmeasured")) profile.unmeasured = texts_at(json, "unmeasured");
  profile.is_cut_short = json.value("cut_short", false);
  profile.peak_rss_bytes = count_if_at(json, "peak_rss_bytes");
  for (const auto& key : kCombinedKeys) profile.combined.*key.member = count_if_at(json, key.name);
  if (json.contains("growth"))
    profile.growth = {count_at(json["growth"], "from_ns"), count_at(json["growth"], "to_ns")};
  for (const Json& module : list_if_at(json, "modules")) {
    profile.build_ids[text_member(module, "path")] = bytes_of_digits(text_member(module, "build_id"));
  }
  for (const Json& place : list_at(json, "locations")) {
    const auto line = static_cast<std::uint32_t>(count_if_at(place, "line"));
    profile.locations.push_back({text_member(place, "function"), text_member(place, "file"), line,
                                 text_member(place, "module"), count_at(place, "address")});
  }
  for (const Json& process : list_at(json, "processes")) {
    profile.processes.push_back(process_from(process, profile.locations.size()));
  }
  if (profile.processes.empty()) fail("it has no process");
  return profile;
}

// The library has no limit of its own, and the callback that could set one makes parsing quadratic.
void check_depth(std::string_view text, const std::string& name) {
  int depth = 0;
  bool is_in_string = false;
  for (std::size_t index = 0; index < text.size(); ++index) {
    const char symbol = text[index];
    if (symbol == '\\') ++index;
    if (symbol == '"') is_in_string = !is_in_string;
    if (is_in_string) continue;
    if (symbol == ']' || symbol == '}') --depth;
    if ((symbol == '[' || symbol == '{') && ++depth > kDeepestJson) {
      fail("{} is nested more than {} deep, which is the limit", name, kDeepestJson);
    }
  }
}

// Without the library's "[json.exception.parse_error.101] ".
std::string_view cause_of(const std::exception& error) {
  const std::string_view text = error.what();
  return text.starts_with("[json") ? text.substr(text.find(' ') + 1) : text;
}

}  // namespace

Profile profile_from_json(std::string_view text, const std::string& name) {
  check_depth(text, name);
  Json json;
  try {
    json = Json::parse(text);
  } catch (const Json::exception& error) {
    fail("{} is neither a heap record nor valid JSON: {}", name, cause_of(error));
  }
  if (!json.is_object() || json["format"] != kJsonFormat) {
    fail("{} is JSON, but not from `thimble mem run`, `attach` or `ltrace`", name);
  }
  try {
    if (const std::uint64_t version = count_at(json, "version"); version != kJsonVersion) {
      fail("it has version {}, and this thimble reads version {}", version, kJsonVersion);
    }
    return profile_from(json);
  } catch (const std::exception& error) {
    fail("cannot read {}: {}", name, cause_of(error));
  }
}

Profile load_profile(const std::string& path, const SymbolSearch& search) {
  SymbolFiles files(search);
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) fail_with_errno("open", path);
  if (S_ISDIR(status.st_mode)) {
    Profile profile = read_record_folder(path, files);
    if (!profile.processes.empty()) return profile;
    fail("{} holds no heap record{}", path,
         profile.not_seen.empty() ? "" : " that can be read. " + profile.not_seen[0]);
  }
  if (S_ISREG(status.st_mode)) {
    std::uint64_t magic = 0;
    InputFile(path).read_some(0, std::as_writable_bytes(std::span(&magic, 1)));
    if (magic == record::kMagic) return read_record_file(path, files);
  }
  Profile profile = profile_from_json(read_text_file(path, kLargestJsonBytes), path);
  if (!search.sysroot.empty() || !search.debug_folders.empty()) name_again(profile, files);
  return profile;
}

}  // namespace thimble::heap
