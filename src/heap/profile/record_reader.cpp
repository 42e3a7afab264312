#include "heap/profile/record_reader.h"

#include <algorithm>
#include <cstring>
#include <optional>
#include <string_view>

#include "base/error.h"
#include "heap/core/record_layout.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kLargestSectionBytes = 256 << 20;
constexpr std::size_t kDeepestStack = 1024;

template <class Item>
std::vector<Item> read_section(const RecordSource& source, const record::Section& section, std::string_view what) {
  const std::uint64_t bytes = std::uint64_t{section.count} * sizeof(Item);
  if (section.count > section.capacity || bytes > kLargestSectionBytes) {
    fail("{} is damaged: it claims {} {} with room for {}", source.name, section.count, what, section.capacity);
  }
  if (bytes > 0 && (section.offset > source.size || bytes > source.size - section.offset)) {
    fail("{} is cut short: its {} start at byte {} and take {}, but it has {} bytes", source.name, what, section.offset,
         bytes, source.size);
  }
  std::vector<Item> items(section.count);
  if (bytes > 0) source.read(section.offset, std::as_writable_bytes(std::span(items)));
  return items;
}

std::string text_at(std::string_view text, std::size_t offset) {
  const std::string_view rest = text.substr(std::min(offset, text.size()));
  return std::string(rest.substr(0, rest.find('\0')));
}

std::vector<std::string> words_of(std::string_view text) {
  std::vector<std::string> words;
  for (std::size_t at = 0; at < text.size(); at += words.back().size() + 1) words.push_back(text_at(text, at));
  return words;
}

Totals totals_of(const record::Header& header) {
  return {.allocations = header.heap.allocations,
          .frees = header.heap.frees,
          .allocated_bytes = header.heap.allocated_bytes,
          .freed_bytes = header.heap.freed_bytes,
          .peak_bytes = header.heap.peak_bytes,
          .failed_allocations = header.failed_allocations,
          .unknown_frees = header.unknown_frees,
          .unknown_freed_bytes = header.unknown_freed_bytes,
          .maps = header.mapped.maps,
          .mapped_bytes = header.mapped.mapped_bytes,
          .unmapped_bytes = header.mapped.unmapped_bytes,
          .mapped_peak_bytes = header.mapped.peak_bytes,
          .total_peak_bytes = header.total_peak_bytes,
          .peak_rss_bytes = header.watch.peak_bytes,
          .table_bytes = header.table_peak_bytes};
}

struct StoredTimeline {
  record::Section section;
  std::uint64_t interval_ns;
  std::uint64_t peak_ns;
  // The samples are close; these figures are exact.
  std::uint64_t peak_bytes;
  std::optional<std::uint64_t> last_bytes;
};

Timeline timeline_of(const RecordSource& source, const StoredTimeline& stored) {
  Timeline timeline = {stored.interval_ns, stored.peak_ns};
  for (const auto& interval : read_section<record::Interval>(source, stored.section, "intervals")) {
    timeline.highest_bytes.push_back(interval.highest_bytes);
    timeline.last_bytes.push_back(interval.last_bytes);
  }
  if (timeline.last_bytes.empty() || timeline.interval_ns == 0) return {};
  const std::size_t peak = std::min<std::uint64_t>(stored.peak_ns / stored.interval_ns, timeline.last_bytes.size() - 1);
  timeline.highest_bytes[peak] = stored.peak_bytes;
  timeline.last_bytes.back() = stored.last_bytes.value_or(timeline.last_bytes.back());
  timeline.highest_bytes.back() = std::max(timeline.highest_bytes.back(), timeline.last_bytes.back());
  return timeline;
}

void read_timelines(const RecordSource& source, const record::Header& header, Process& process) {
  const Totals& totals = process.totals;
  const record::Watch& watch = header.watch;
  process.timeline = timeline_of(
      source, {header.timeline, header.interval_ns, header.peak_ns, totals.peak_bytes, totals.live_bytes()});
  process.mapped_timeline = timeline_of(
      source, {header.mapped_timeline, header.mapped_interval_ns, header.mapped_peak_ns, totals.mapped_peak_bytes});
  process.resident_timeline = timeline_of(source, {watch.timeline, watch.interval_ns, watch.peak_ns, watch.peak_bytes});
  process.duration_ns =
      header.version == 1 ? process.timeline.covered_ns() : std::max(header.sampled_ns, watch.alive_ns);
}

std::vector<ModuleFile> modules_of(const RecordSource& source, const record::Header& header, std::string_view text) {
  std::vector<ModuleFile> files;
  for (const auto& module : read_section<record::Module>(source, header.modules, "modules")) {
    const std::size_t id_bytes = std::min<std::size_t>(module.build_id_bytes, sizeof module.build_id);
    files.push_back(
        {text_at(text, module.path), std::string(module.build_id, module.build_id + id_bytes), module.bias});
  }
  return files;
}

Usage usage_of(const record::Site& site, std::uint64_t peak_bytes) {
  const bool changed_since_peak = site.saved_peak_bytes == peak_bytes;
  return {.allocations = site.allocations,
          .allocated_bytes = site.allocated_bytes,
          .peak_blocks = changed_since_peak ? site.saved_blocks : site.live_blocks,
          .peak_bytes = changed_since_peak ? site.saved_bytes : site.live_bytes,
          .live_blocks = site.live_blocks,
          .live_bytes = site.live_bytes};
}

class StackReader {
 public:
  struct Stack {
    std::vector<std::uint32_t> locations;
    bool is_mapping = false;
  };

  StackReader(const RecordSource& source, const record::Header& header, std::string_view text, Locate locate)
      : name_(source.name),
        text_(text),
        locate_(locate),
        modules_(modules_of(source, header, text)),
        frames_(read_section<record::Frame>(source, header.frames, "frames")),
        located_(frames_.size()) {}

  Stack read(std::uint64_t innermost) {
    Stack stack;
    for (std::uint64_t index = innermost, depth = 0; index != 0 && depth < kDeepestStack; ++depth) {
      if (index >= frames_.size() || frames_[index].caller >= index) {
        fail("{} is damaged: frame {} is not part of its tree of {} frames", name_, index, frames_.size());
      }
      const record::Frame& frame = frames_[index];
      if (frame.module == record::kMappingModule) {
        stack.is_mapping = true;
      } else if (stack.locations.size() < kDeepestStack) {
        if (located_[index].empty()) located_[index] = locate(frame);
        stack.locations.insert(stack.locations.end(), located_[index].begin(), located_[index].end());
      }
      index = frame.caller;
    }
    return stack;
  }

 private:
  std::vector<std::uint32_t> locate(const record::Frame& frame) const {
    if (frame.module != record::kScriptModule) {
      return locate_({frame.module < modules_.size() ? &modules_[frame.module] : nullptr, frame.return_address});
    }
    const std::size_t names = (frame.return_address & ~record::kScriptBit) >> 32;
    Location line = {.file = text_at(text_, names),
                     .line = static_cast<std::uint32_t>(frame.return_address),
                     .module = kScriptModuleName};
    line.function = text_at(text_, names + line.file.size() + 1);
    return locate_({.script_line = &line});
  }

  const std::string& name_;
  std::string_view text_;
  Locate locate_;
  std::vector<ModuleFile> modules_;
  std::vector<record::Frame> frames_;
  std::vector<std::vector<std::uint32_t>> located_;
};

// Mappings whose stacks did not fit have no row in the record. They are what the others leave of the totals.
void add_remaining_mappings(Process& process) {
  Usage known;
  for (const Site& site : process.mapping_sites) known += site.usage;
  const Totals& all = process.totals;
  const auto less = [](std::uint64_t a, std::uint64_t b) { return a - std::min(a, b); };
  if (known.allocations >= all.maps) return;
  const Usage rest = {.allocations = all.maps - known.allocations,
                      .allocated_bytes = less(all.mapped_bytes, known.allocated_bytes),
                      .peak_bytes = less(all.mapped_peak_bytes, known.peak_bytes),
                      .live_bytes = less(less(all.mapped_bytes, all.unmapped_bytes), known.live_bytes)};
  process.mapping_sites.push_back({{}, rest});
}

void read_sites_and_owners(const RecordSource& source, const record::Header& header, StackReader stacks,
                           Process& process) {
  const auto rows = read_section<record::Site>(source, header.sites, "sites");
  std::vector<std::uint64_t> resident_bytes(rows.size());
  for (const auto& stored : read_section<record::Owner>(source, header.watch.owners, "owners")) {
    Owner& owner = process.owners.emplace_back();
    if (stored.kind < kOwnerKindCount) owner.kind = static_cast<OwnerKind>(stored.kind);
    owner.name = text_at({stored.name, sizeof stored.name}, 0);
    owner.bytes = stored.bytes;
    if (stored.site == 0 || stored.site >= rows.size()) continue;
    owner.stack = stacks.read(rows[stored.site].frame).locations;
    if (owner.kind == OwnerKind::kMapping) resident_bytes[stored.site] += stored.bytes;
  }
  for (std::uint32_t row = 0; row < rows.size(); ++row) {
    if (rows[row].allocations == 0) continue;
    StackReader::Stack stack = stacks.read(rows[row].frame);
    Usage usage = usage_of(rows[row], stack.is_mapping ? header.mapped.peak_bytes : header.heap.peak_bytes);
    usage.resident_bytes = resident_bytes[row];
    (stack.is_mapping ? process.mapping_sites : process.sites).push_back({std::move(stack.locations), usage, row});
  }
  if (!rows.empty()) add_remaining_mappings(process);
}

void note_gaps(const record::Header& header, Record& record) {
  const Process& process = record.process;
  const std::string name = process.command.empty() ? "The program" : process.command[0];
  const auto has = [&](record::Flag flag) { return (header.flags & flag) != 0; };
  std::vector<std::string>& gaps = record.not_seen;
  if (has(record::kOwnAllocator)) {
    record.unmeasured.push_back(
        format("{} has {} malloc built in. What it allocates through that is in no figure but the resident set.", name,
               has(record::kSanitizer) ? "a sanitizer's" : "its own"));
  } else if (has(record::kOwnOperators)) {
    gaps.push_back(name + " has its own operator new. Only what that takes from malloc or mmap is counted.");
  }
  if (has(record::kSanitizer)) {
    gaps.push_back(format("What {} needs without its sanitizer, whose own memory is part of the resident set.", name));
  } else if (has(record::kOtherAllocator)) {
    gaps.emplace_back("Calls to the allocator's own interface, such as mallocx or mi_malloc.");
  }
  if (has(record::kDeepBinding)) {
    record.unmeasured.push_back(format("Calls from libraries that {} loaded with RTLD_DEEPBIND.", name));
  }
  if (has(record::kOtherNamespace)) {
    record.unmeasured.push_back(format("Calls from libraries that {} loaded with dlmopen.", name));
  }
  if (header.missed_frees > 0) {
    gaps.push_back(format("{} in {}: each is counted when its address was used again, so the peak may be too high.",
                          report::count_of(header.missed_frees, "free"), name));
  }
  if (header.lost_events > 0) {
    record.unmeasured.push_back(format("{} in {}, for lack of memory or because a thread was suspended while counting.",
                                       report::count_of(header.lost_events, "call"), name));
  }
  if (!process.sites.empty() && process.sites[0].stack.empty()) {
    gaps.push_back(format("The call sites of {} in {}: the record was full. The totals include them.",
                          report::count_of(process.sites[0].usage.allocations, "allocation"), name));
  }
}

// Version 2 only adds to the header of version 1.
void read_header(const RecordSource& source, record::Header& header) {
  const auto bytes = std::as_writable_bytes(std::span(&header, 1));
  source.read(0, bytes.first(std::min<std::uint64_t>(source.size, bytes.size())));
  if (header.magic != record::kMagic) fail("{} is not a heap record", source.name);
  const std::size_t used = header.version == 1 ? record::kVersion1HeaderBytes : sizeof header;
  if (source.size < used) fail("{} is cut short: it ends inside its header", source.name);
  if (header.version == 0 || header.version > record::kVersion) {
    fail("{} is a heap record of version {}; this thimble reads up to version {}", source.name, header.version,
         record::kVersion);
  }
  std::ranges::fill(bytes.subspan(used), std::byte{});
}

}  // namespace

Record read_record(const RecordSource& source, Locate locate) {
  record::Header header{};
  read_header(source, header);
  const auto stored_text = read_section<char>(source, header.text, "bytes of text");
  const std::string_view text(stored_text.data(), stored_text.size());

  Record result = {{}, header.overhead_bytes, header.flags, header.watch.combined_peak_bytes};
  Process& process = result.process;
  process.pid = header.pid;
  process.parent_pid = header.parent_pid;
  process.command = words_of(text.substr(0, header.command_bytes));
  process.forked = (header.flags & record::kForked) != 0;
  process.totals = totals_of(header);
  process.start_ns = header.start_ns;
  read_timelines(source, header, process);
  read_sites_and_owners(source, header, StackReader(source, header, text, locate), process);
  note_gaps(header, result);
  return result;
}

Record read_record(const std::string& name, std::span<const std::byte> bytes, Locate locate) {
  const auto read = [&](std::uint64_t offset, std::span<std::byte> out) {
    std::copy_n(bytes.begin() + offset, out.size(), out.begin());
  };
  return read_record({name, bytes.size(), read}, locate);
}

void add_to_moment(const RecordSource& source, Moment& moment) {
  record::Header header{};
  read_header(source, header);
  std::vector<Held>& rows = moment.held[{header.pid, header.start_ns}];
  for (const auto& site : read_section<record::Site>(source, header.sites, "sites")) {
    rows.push_back({site.live_blocks, site.live_bytes});
  }
}

}  // namespace thimble::heap
