#include "heap/ltrace/ltrace_replay.h"

#include <algorithm>

#include "base/format.h"
#include "heap/core/tally.h"
#include "heap/ltrace/ltrace_import.h"
#include "heap/profile/combined_peaks.h"
#include "heap/profile/record_reader.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::count_of;

constexpr int kNoArgument = -1;
constexpr std::size_t kDeepestNesting = 256;
constexpr std::uint64_t kDayNs = std::uint64_t{86'400} * 1'000'000'000;
constexpr std::uint64_t kLatestNs = std::uint64_t{1} << 62;  // Over a century. The timeline would overflow past it.

constexpr std::uint64_t kAddressSpaceBytes = std::uint64_t{1} << 47;
constexpr std::uint64_t kLowestAddress = 64 << 10;

// Which arguments say what. ltrace prints made-up further ones for functions that it has no prototype of.
struct Signature {
  int block = kNoArgument;
  int bytes = kNoArgument;
  int count = kNoArgument;

  bool is_heap_call() const { return block != kNoArgument || bytes != kNoArgument; }
};

bool starts_with_any(std::string_view text, std::initializer_list<std::string_view> starts) {
  return std::any_of(starts.begin(), starts.end(), [text](std::string_view start) { return text.starts_with(start); });
}

Signature signature_of(std::string_view name) {
  if (name.starts_with("__libc_")) name.remove_prefix(7);
  if (name == "malloc" || name == "valloc" || name == "pvalloc") return {.bytes = 0};
  if (name == "calloc") return {.bytes = 1, .count = 0};
  if (name == "memalign" || name == "aligned_alloc") return {.bytes = 1};
  if (name == "posix_memalign") return {.bytes = 2};
  if (name == "realloc") return {.block = 0, .bytes = 1};
  if (name == "reallocarray") return {.block = 0, .bytes = 2, .count = 1};
  if (name == "free" || name == "cfree" || name == "free_sized") return {.block = 0};
  if (name.find("void*)") != std::string_view::npos && name.starts_with("operator new")) return {};  // Placement.
  if (starts_with_any(name, {"_Znwm", "_Znam", "_Znwj", "_Znaj", "operator new"}) && !name.ends_with("Pv")) {
    return {.bytes = 0};
  }
  return starts_with_any(name, {"_ZdlPv", "_ZdaPv", "operator delete"}) ? Signature{.block = 0} : Signature{};
}

std::optional<std::uint64_t> argument(std::string_view arguments, int index, std::uint64_t if_none) {
  if (index == kNoArgument) return if_none;
  for (; index > 0; --index) {
    const std::size_t comma = arguments.find(',');
    if (comma == std::string_view::npos) return std::nullopt;
    arguments.remove_prefix(comma + 1);
  }
  return parse_ltrace_number(arguments.substr(0, arguments.find(',')));
}

}  // namespace

LtraceReplay::LtraceReplay(std::uint64_t overhead_bytes) {
  record::Header measured{};
  pages_ = Pages(record::lay_out(measured, record::kHasSites));
  record::lay_out(header(), record::kHasSites);
  header().overhead_bytes = overhead_bytes;
}

bool LtraceReplay::add(const LtraceLine& line) {
  advance_clock(line);
  if (line.kind == LtraceLine::kNoCall) return true;
  if (!signature_of(line.function).is_heap_call()) {
    const bool allocates = starts_with_any(line.function, {"strdup", "strndup", "__strdup", "asprintf", "vasprintf"});
    other_allocating_calls_ += allocates && line.kind != LtraceLine::kResumed;
    return true;
  }
  std::vector<Call>& open = unfinished_[line.thread];
  Call call;
  if (line.kind == LtraceLine::kResumed) {
    const auto found =
        std::find_if(open.rbegin(), open.rend(), [&](const Call& c) { return c.function == line.function; });
    if (found == open.rend()) return false;
    call = std::move(*found);
    // Calls inside it that never returned were tail calls, which return with it.
    open.erase(found.base() - 1, open.end());
    call.arguments += line.arguments;
  } else {
    call = start(line);
    // The same caller calls again, so its last call ended without a line: by an exception, say.
    if (!open.empty() && open[0].site == call.site && !line.at_entry) {
      abandoned_calls_ += !open[0].only_frees;
      open.clear();
    }
    call.nested = !open.empty();
  }
  if (call.nested && line.kind != LtraceLine::kUnfinished) return true;
  if (!call.nested && !call.begun) call.begun = begin(call);
  if (line.kind != LtraceLine::kUnfinished) return call.begun && end(call, line.result);
  if (open.size() == kDeepestNesting) return false;
  open.push_back(std::move(call));
  return true;
}

void LtraceReplay::advance_clock(const LtraceLine& line) {
  if (!line.time_ns) return;
  const std::uint64_t time = *line.time_ns;
  const std::uint64_t last = last_time_ns_.value_or(time);
  const auto advance = [&](std::uint64_t step) { clock_.now += std::min(step, kLatestNs - clock_.now); };
  if (line.time_is_relative) {
    advance(time);
  } else if (time >= last || last - time > kDayNs / 2) {
    advance(time >= last ? time - last : (time + kDayNs - last) % kDayNs);  // Past midnight.
  } else {
    return;  // The clock was set back.
  }
  last_time_ns_ = time;
}

// Each calling library is a site with a stack of one frame, whose address is the site's number.
std::uint32_t LtraceReplay::site_of(std::string_view caller) {
  if (const auto found = sites_.find(caller); found != sites_.end()) return found->second;
  if (header().sites.count == header().sites.capacity) return 0;
  const std::uint32_t site = header().sites.count++;
  record::items<record::Frame>(header(), header().frames)[header().frames.count++] = {site, 0, record::kNoModule};
  record::items<record::Site>(header(), header().sites)[site].frame = site;
  return sites_[std::string(caller)] = site;
}

LtraceReplay::Call LtraceReplay::start(const LtraceLine& line) {
  functions_.emplace(line.function.substr(0, line.function.find('(')));
  threads_.insert(line.thread);
  return {.function = std::string(line.function),
          .site = site_of(line.caller),
          .arguments = std::string(line.arguments),
          .from_c_library = line.caller.starts_with("libc.so")};
}

// A block is released as its call begins: another thread may be given the address before the call is seen to return.
bool LtraceReplay::begin(Call& call) {
  const Signature signature = signature_of(call.function);
  const auto block = argument(call.arguments, signature.block, 0);
  const auto bytes = argument(call.arguments, signature.bytes, 0);
  const auto count = argument(call.arguments, signature.count, 1);
  if (!block || !bytes || !count) return false;
  if (__builtin_mul_overflow(*bytes, *count, &call.bytes)) call.bytes = UINT64_MAX;
  call.old_address = *block;
  if (call.old_address != 0) call.old_block = take_out(call.old_address);
  call.only_frees = signature.bytes == kNoArgument;
  if (call.only_frees && call.old_address != 0) freed(call.old_block);
  return true;
}

// ltrace 0.7 takes the wrong names for the calls that the C library makes through its own table, so that realloc shows
// as calloc, and a string function as realloc. After one sign of that, none of the library's calls is believed.
bool LtraceReplay::is_impossible(const Call& call, std::uint64_t result) {
  const bool is_address = result != 0 && !call.function.ends_with("posix_memalign");
  const bool impossible = is_address && (call.bytes >= kAddressSpaceBytes || (call.bytes >= 8 && result % 8 != 0));
  if (!call.from_c_library) return impossible;
  const bool is_empty_calloc = call.function == "calloc" && call.bytes == 0;
  return misnames_c_library_ |= impossible || is_empty_calloc || (is_address && result < kLowestAddress);
}

bool LtraceReplay::end(Call& call, std::string_view result) {
  if (call.only_frees) return true;
  const std::optional<std::uint64_t> value = parse_ltrace_number(result);
  if (value && is_impossible(call, *value)) {
    if (call.old_block.known) blocks_[call.old_address] = call.old_block;
    calls_set_aside_ += 1;
    return true;
  }
  const bool returns_error = call.function.ends_with("posix_memalign");
  const bool succeeded = value && (returns_error ? static_cast<std::uint32_t>(*value) == 0 : *value != 0);
  if (call.old_address != 0) {
    if (succeeded || (value && call.bytes == 0)) {
      freed(call.old_block);
      if (!succeeded) return true;
    } else if (call.old_block.known) {
      blocks_[call.old_address] = call.old_block;
    }
  }
  if (!value) return false;
  if (!succeeded) {
    header().failed_allocations += 1;
    return true;
  }
  Tally tally(header(), clock_);
  if (returns_error) {
    unmatchable_blocks_ += 1;
    unmatchable_bytes_ += call.bytes;
  } else {
    if (const Block replaced = take_out(*value); replaced.known) {
      missed_frees_ += 1;
      freed(replaced);
    }
    blocks_[*value] = {call.bytes, call.site, true};
  }
  tally.allocate(call.bytes, call.site);
  return true;
}

LtraceReplay::Block LtraceReplay::take_out(std::uint64_t address) {
  const auto node = blocks_.extract(address);
  return node ? node.mapped() : Block{};
}

void LtraceReplay::freed(const Block& block) {
  Tally tally(header(), clock_);
  if (block.known) {
    tally.free(block.bytes, block.site);
  } else {
    tally.count(Event::kUnknownFree, 0);
  }
}

std::vector<std::string> LtraceReplay::gaps() const {
  std::vector<std::string> gaps;
  if (unmatchable_blocks_ > 0) {
    gaps.push_back(
        format("Whether {} bytes from posix_memalign ({}) were freed: ltrace does not log the address. They count "
               "as still held.",
               unmatchable_bytes_, count_of(unmatchable_blocks_, "call")));
  }
  if (missed_frees_ > 0) {
    gaps.push_back(format("{}: each is counted when its address was used again, so the peak may be too high.",
                          count_of(missed_frees_, "free")));
  }
  if (other_allocating_calls_ > 0) {
    gaps.push_back(format("What {} to strdup and its like allocated.", count_of(other_allocating_calls_, "call")));
  }
  std::uint64_t open_calls = abandoned_calls_;
  for (const auto& [thread, calls] : unfinished_) open_calls += !calls.empty() && !calls[0].only_frees;
  if (open_calls > 0)
    gaps.push_back(format("The result of {} that the log leaves unfinished.", count_of(open_calls, "call")));
  if (threads_.size() > 1) {
    gaps.push_back(format("Whether the log's {} ids are threads or processes. They are taken to share one heap.",
                          threads_.size()));
  }
  std::string names;
  for (const std::string& name : functions_) names += (names.empty() ? "" : ", ") + name;
  gaps.push_back(format(
      "Calls that ltrace was not asked to log, or cannot (as from code built with -fno-plt). The log has {}.", names));
  return gaps;
}

Profile LtraceReplay::finish() {
  Profile profile = {.route = "ltrace", .overhead_bytes = header().overhead_bytes};
  profile.locations.resize(header().sites.count - 1);
  for (const auto& [caller, site] : sites_) profile.locations[site - 1].function = caller.empty() ? "exe" : caller;
  const auto locate = [](const CodePlace& place) {
    return std::vector{static_cast<std::uint32_t>(place.return_address - 1)};
  };
  Process process = read_record("the log", pages_.bytes(), locate).process;
  process.pid = threads_.empty() ? 0 : static_cast<std::uint32_t>(*threads_.begin());
  if (!last_time_ns_) process.timeline = {};
  profile.processes.push_back(std::move(process));
  profile.not_seen = gaps();
  profile.calls_set_aside = calls_set_aside_;
  if (calls_set_aside_ > 0) {
    profile.add_unmeasured(
        format("{} set aside as impossible{}. This logs every call: {}", count_of(calls_set_aside_, "call"),
               misnames_c_library_ ? ", because this ltrace misnames the C library's own calls" : "", kLtraceRecipe));
  }
  combine_peaks(profile);
  return profile;
}

}  // namespace thimble::heap
