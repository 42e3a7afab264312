#include "heap/profile/record_reader.h"

#include <algorithm>
#include <cstring>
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
          .table_bytes = header.table_peak_bytes};
}

Timeline timeline_of(const RecordSource& source, const record::Header& header, const Totals& totals) {
  Timeline timeline = {header.interval_ns, header.peak_ns};
  for (const auto& interval : read_section<record::Interval>(source, header.timeline, "intervals")) {
    timeline.highest_bytes.push_back(interval.highest_bytes);
    timeline.last_bytes.push_back(interval.last_bytes);
  }
  if (timeline.last_bytes.empty() || timeline.interval_ns == 0) return {};
  // The samples are close; these two figures are exact.
  const std::size_t peak = std::min<std::uint64_t>(header.peak_ns / header.interval_ns, timeline.last_bytes.size() - 1);
  timeline.highest_bytes[peak] = totals.peak_bytes;
  timeline.last_bytes.back() = totals.live_bytes();
  timeline.highest_bytes.back() = std::max(timeline.highest_bytes.back(), totals.live_bytes());
  return timeline;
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

std::vector<Site> sites_of(const RecordSource& source, const record::Header& header, std::string_view text) {
  const std::vector<ModuleFile> modules = modules_of(source, header, text);
  const auto frames = read_section<record::Frame>(source, header.frames, "frames");
  std::vector<std::vector<std::uint32_t>> located(frames.size());
  std::vector<Site> sites;
  for (const auto& stored : read_section<record::Site>(source, header.sites, "sites")) {
    if (stored.allocations == 0) continue;
    Site& site = sites.emplace_back(Site{{}, usage_of(stored, header.heap.peak_bytes)});
    for (std::uint64_t index = stored.frame; index != 0 && site.stack.size() < kDeepestStack;) {
      if (index >= frames.size() || frames[index].caller >= index) {
        fail("{} is damaged: frame {} is not part of its tree of {} frames", source.name, index, frames.size());
      }
      const record::Frame& frame = frames[index];
      if (located[index].empty()) {
        located[index] =
            source.locate(frame.module < modules.size() ? &modules[frame.module] : nullptr, frame.return_address);
      }
      site.stack.insert(site.stack.end(), located[index].begin(), located[index].end());
      index = frame.caller;
    }
  }
  return sites;
}

std::vector<std::string> gaps_in(const record::Header& header, const Process& process) {
  std::vector<std::string> gaps;
  const std::string name = process.command.empty() ? "The program" : process.command[0];
  if ((header.flags & record::kOwnAllocator) != 0) {
    gaps.push_back(name + " has its own malloc built in. What it allocates through that is missing from every figure.");
  } else if ((header.flags & record::kOwnOperators) != 0) {
    gaps.push_back(name + " has its own operator new. Only what that takes from malloc or mmap is counted.");
  }
  if ((header.flags & record::kOtherAllocator) != 0) {
    gaps.emplace_back("Calls to the allocator's own interface, such as mallocx or mi_malloc.");
  }
  if (header.missed_frees > 0) {
    gaps.push_back(format("{} in {}: each is counted when its address was used again, so the peak may be too high.",
                          report::count_of(header.missed_frees, "free"), name));
  }
  if (header.lost_events > 0) {
    gaps.push_back(format("{} in {}, for lack of memory or because a thread was suspended while counting.",
                          report::count_of(header.lost_events, "call"), name));
  }
  if (!process.sites.empty() && process.sites[0].stack.empty()) {
    gaps.push_back(format("The call sites of {} in {}: the record was full. The totals include them.",
                          report::count_of(process.sites[0].usage.allocations, "allocation"), name));
  }
  return gaps;
}

}  // namespace

Record read_record(const RecordSource& source) {
  record::Header header{};
  const auto start = std::as_writable_bytes(std::span(&header, 1));
  source.read(0, start.first(std::min<std::uint64_t>(source.size, start.size())));
  if (header.magic != record::kMagic) fail("{} is not a heap record", source.name);
  if (source.size < sizeof header) fail("{} is cut short: it ends inside its header", source.name);
  if (header.version != record::kVersion) {
    fail("{} is a heap record of version {}; this thimble reads version {}", source.name, header.version,
         record::kVersion);
  }
  const auto stored_text = read_section<char>(source, header.text, "bytes of text");
  const std::string_view text(stored_text.data(), stored_text.size());

  Record result = {{}, header.start_ns, header.overhead_bytes, header.flags};
  Process& process = result.process;
  process.pid = header.pid;
  process.parent_pid = header.parent_pid;
  process.command = words_of(text.substr(0, header.command_bytes));
  process.forked = (header.flags & record::kForked) != 0;
  process.totals = totals_of(header);
  process.timeline = timeline_of(source, header, process.totals);
  process.sites = sites_of(source, header, text);
  result.not_seen = gaps_in(header, process);
  return result;
}

Record read_record(const std::string& name, std::span<const std::byte> bytes,
                   FunctionRef<std::vector<std::uint32_t>(const ModuleFile*, std::uint64_t)> locate) {
  const auto read = [&](std::uint64_t offset, std::span<std::byte> out) {
    std::copy_n(bytes.begin() + offset, out.size(), out.begin());
  };
  return read_record({name, bytes.size(), read, locate});
}

}  // namespace thimble::heap
