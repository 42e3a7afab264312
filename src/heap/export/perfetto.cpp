// The field numbers are those of Perfetto's protos/perfetto/trace/perfetto_trace.proto.
#include <algorithm>
#include <map>
#include <protozero/pbf_writer.hpp>

#include "base/paths.h"
#include "heap/export/exports.h"
#include "heap/export/string_table.h"
#include "heap/report/call_sites.h"
#include "heap/report/summary.h"

namespace thimble::heap {
namespace {

using protozero::pbf_writer;

namespace perfetto {
enum Trace { kPacket = 1 };
enum Packet { kClocks = 6, kTimestamp = 8, kSequence = 10, kEvent = 11, kProfile = 37, kTrack = 60 };
enum Clocks { kClock = 1, kClockId = 1, kClockTime = 2 };
enum Track { kUuid = 1, kTrackName, kProcess, kParent = 5, kCounter = 8, kCounterUnit = 3 };
enum Process { kPid = 1, kProcessName = 6 };
enum Event { kEventType = 9, kEventTrack = 11, kCounterValue = 30 };
enum Profile { kString = 1, kFrame, kCallStack, kMapping, kDump, kIndex = 7 };
enum Interned { kId = 1, kText = 2, kFunction = 2, kMappingId = 3, kAddress = 4, kFrameId = 2, kPath = 7 };
enum Dump { kSample = 2, kDumpTime = 9, kHeapName = 11 };
enum Sample { kCallStackId = 1, kAllocated, kFreed, kAllocations = 5, kFrees };
}  // namespace perfetto

constexpr int kCounterEvent = 4;
constexpr int kUnitBytes = 3;
// Heap profiles are on the first clock, and all else on the second.
constexpr int kClockIds[] = {4, 6};

// What is held at one time. Perfetto shows it as allocated less freed.
struct Dump {
  const char* name;
  Measure bytes;
  Measure::Figure blocks;
  bool is_at_end;
};

constexpr Dump kDumps[] = {
    {"heap at its peak", &Usage::peak_bytes, &Usage::peak_blocks, false},
    {"mmap at its peak", {&Usage::peak_bytes, Pool::kMappings}, &Usage::peak_blocks, false},
    {"heap at the end", &Usage::live_bytes, &Usage::live_blocks, true},
};

class PerfettoWriter {
 public:
  explicit PerfettoWriter(const Profile& profile) : profile_(profile) {}

  std::string write() {
    write_clocks();
    std::map<std::uint32_t, std::vector<const Process*>> by_pid;
    for (const Process& process : profile_.processes) by_pid[process.pid].push_back(&process);
    for (const auto& [pid, programs] : by_pid) write_process(programs);
    write_stacks();
    return std::move(bytes_);
  }

 private:
  pbf_writer packet(std::uint64_t time_ns) {
    pbf_writer out(out_, perfetto::kPacket);
    out.add_uint64(perfetto::kTimestamp, time_ns);
    out.add_uint32(perfetto::kSequence, 1);
    return out;
  }

  // From the first process's start. Perfetto takes a time of 0 for none.
  std::uint64_t time_of(const Process& process, std::uint64_t own_ns) const {
    return process.start_ns - std::min(process.start_ns, profile_.processes[0].start_ns) + own_ns + 1;
  }

  void write_clocks() {
    pbf_writer out = packet(1);
    pbf_writer clocks(out, perfetto::kClocks);
    for (const int id : kClockIds) {
      pbf_writer clock(clocks, perfetto::kClock);
      clock.add_uint32(perfetto::kClockId, id);
      clock.add_uint64(perfetto::kClockTime, 1);
    }
  }

  // One that calls exec is still one process here.
  void write_process(const std::vector<const Process*>& programs) {
    const std::uint64_t uuid = ++last_uuid_;
    {
      pbf_writer out = packet(1);
      pbf_writer track(out, perfetto::kTrack);
      track.add_uint64(perfetto::kUuid, uuid);
      pbf_writer process(track, perfetto::kProcess);
      process.add_uint32(perfetto::kPid, programs.back()->pid);
      process.add_string(perfetto::kProcessName, report::printable(programs.back()->command_line()));
    }
    write_counter(uuid, "Heap", programs, &Process::timeline);
    write_counter(uuid, "Mapped", programs, &Process::mapped_timeline);
    write_counter(uuid, "Resident", programs, &Process::resident_timeline);
  }

  void write_counter(std::uint64_t parent, const char* name, const std::vector<const Process*>& programs,
                     Timeline Process::* member) {
    if (std::ranges::all_of(programs, [&](const Process* process) { return (process->*member).last_bytes.empty(); }))
      return;
    const std::uint64_t uuid = ++last_uuid_;
    {
      pbf_writer out = packet(1);
      pbf_writer track(out, perfetto::kTrack);
      track.add_uint64(perfetto::kUuid, uuid);
      track.add_string(perfetto::kTrackName, name);
      track.add_uint64(perfetto::kParent, parent);
      pbf_writer(track, perfetto::kCounter).add_enum(perfetto::kCounterUnit, kUnitBytes);
    }
    for (const Process* process : programs) {
      const Timeline& timeline = process->*member;
      std::uint64_t held = 0;
      const auto hold = [&](std::uint64_t own_ns, std::uint64_t bytes) {
        if (std::exchange(held, bytes) == bytes) return;
        pbf_writer out = packet(time_of(*process, own_ns));
        pbf_writer event(out, perfetto::kEvent);
        event.add_enum(perfetto::kEventType, kCounterEvent);
        event.add_uint64(perfetto::kEventTrack, uuid);
        event.add_uint64(perfetto::kCounterValue, bytes);
      };
      for (std::size_t i = 0; i < timeline.highest_bytes.size(); ++i)
        hold(i * timeline.interval_ns, timeline.highest_bytes[i]);
      if (!timeline.last_bytes.empty()) hold(timeline.covered_ns(), timeline.last_bytes.back());
      hold(std::max(duration_of(*process), timeline.covered_ns()) + 1, 0);
    }
  }

  // A location's id is its index plus 1, and the last stands for call sites that were not recorded.
  void write_stacks() {
    pbf_writer out = packet(1);
    pbf_writer stacks(out, perfetto::kProfile);
    stacks.add_uint64(perfetto::kIndex, 0);
    for (std::size_t i = 0; i < profile_.locations.size(); ++i) write_frame(stacks, i + 1, profile_.locations[i]);
    write_frame(stacks, profile_.locations.size() + 1, {.function = "other call sites"});
    for (const Process& process : profile_.processes) {
      for (const Dump& dump : kDumps) write_dump(stacks, process, dump);
    }
    for (std::size_t id = 0; id < strings_.strings().size(); ++id) {
      pbf_writer text(stacks, perfetto::kString);
      text.add_uint64(perfetto::kId, id);
      text.add_string(perfetto::kText, strings_.strings()[id]);
    }
  }

  void write_frame(pbf_writer& stacks, std::uint64_t id, const Location& location) {
    const auto [mapping, is_new] = mappings_.try_emplace(location.module, mappings_.size() + 1);
    if (is_new) {
      pbf_writer out(stacks, perfetto::kMapping);
      out.add_uint64(perfetto::kId, mapping->second);
      out.add_uint64(perfetto::kPath, strings_.id_of(std::string(file_name(location.module))));
    }
    pbf_writer frame(stacks, perfetto::kFrame);
    frame.add_uint64(perfetto::kId, id);
    frame.add_uint64(perfetto::kFunction, strings_.id_of(function_label(location)));
    frame.add_uint64(perfetto::kMappingId, mapping->second);
    frame.add_uint64(perfetto::kAddress, location.address);
  }

  std::uint64_t call_stack_of(pbf_writer& stacks, const Site& site) {
    const auto [place, is_new] = call_stacks_.try_emplace(&site, call_stacks_.size() + 1);
    if (!is_new) return place->second;
    pbf_writer out(stacks, perfetto::kCallStack);
    out.add_uint64(perfetto::kId, place->second);
    const auto stack = shown_stack(profile_, site);
    if (stack.empty()) out.add_uint64(perfetto::kFrameId, profile_.locations.size() + 1);
    for (std::size_t i = stack.size(); i-- > 0;) out.add_uint64(perfetto::kFrameId, std::uint64_t{stack[i]} + 1);
    return place->second;
  }

  void write_dump(pbf_writer& stacks, const Process& process, const Dump& dump) {
    std::vector<std::pair<std::uint64_t, const Usage*>> samples;
    for (const Site& site : dump.bytes.sites_of(process)) {
      if (dump.is_at_end || dump.bytes.of(site.usage) > 0)
        samples.emplace_back(call_stack_of(stacks, site), &site.usage);
    }
    if (samples.empty()) return;
    const Timeline& timeline = dump.bytes.pool == Pool::kHeap ? process.timeline : process.mapped_timeline;
    pbf_writer out(stacks, perfetto::kDump);
    out.add_uint64(perfetto::kPid, process.pid);
    out.add_uint64(perfetto::kDumpTime, time_of(process, dump.is_at_end ? duration_of(process) : timeline.peak_ns));
    out.add_string(perfetto::kHeapName, dump.name);
    for (const auto& [call_stack, usage] : samples) {
      const std::uint64_t bytes = usage->*dump.bytes.figure;
      // A row of no blocks would be dropped, and mappings count none.
      const std::uint64_t blocks = std::max<std::uint64_t>(usage->*dump.blocks, bytes > 0);
      pbf_writer sample(out, perfetto::kSample);
      sample.add_uint64(perfetto::kCallStackId, call_stack);
      sample.add_uint64(perfetto::kAllocated, dump.is_at_end ? usage->allocated_bytes : bytes);
      sample.add_uint64(perfetto::kAllocations, dump.is_at_end ? usage->allocations : blocks);
      if (!dump.is_at_end) continue;
      sample.add_uint64(perfetto::kFreed, usage->allocated_bytes - bytes);
      sample.add_uint64(perfetto::kFrees, usage->allocations - blocks);
    }
  }

  const Profile& profile_;
  std::string bytes_;
  pbf_writer out_{bytes_};
  std::uint64_t last_uuid_ = 0;
  StringTable strings_;
  std::map<std::string, std::uint64_t> mappings_;
  std::map<const Site*, std::uint64_t> call_stacks_;
};

}  // namespace

std::string perfetto_export(const Profile& profile) { return PerfettoWriter(profile).write(); }

}  // namespace thimble::heap
