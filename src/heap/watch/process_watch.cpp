#include "heap/watch/process_watch.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <map>
#include <tuple>

#include "base/error.h"
#include "heap/core/timeline.h"
#include "heap/ledger/shares.h"
#include "heap/probe/settings.h"
#include "heap/proc/remote_memory.h"
#include "heap/profile/growth.h"

namespace thimble::heap {
namespace {

constexpr std::uint64_t kMostClaims = 1 << 20;
constexpr std::uint64_t kLeastNewsBytes = 64 << 10;

// A process that has not asked may be halfway through a change, so only what is in order is kept.
std::vector<MappedRange> read_claims(pid_t pid, std::uint64_t table_address) {
  const RemoteMemory memory(pid, RemoteMemory::Access::kRead);
  RangeSet::Table table{};
  if (!memory.try_read(table_address, std::as_writable_bytes(std::span(&table, 1))) || table.count > kMostClaims)
    return {};
  std::vector<MappedRange> stored(table.count);
  if (!memory.try_read(reinterpret_cast<std::uintptr_t>(table.ranges), std::as_writable_bytes(std::span(stored))))
    return {};
  std::vector<MappedRange> claims;
  for (const MappedRange& range : stored) {
    if (range.begin < range.end && (claims.empty() || claims.back().end <= range.begin)) claims.push_back(range);
  }
  return claims;
}

// Beyond the record's room, the smallest are joined by kind.
void fit_into_record(std::vector<record::Owner>& owners) {
  std::ranges::stable_sort(owners, std::greater(), &record::Owner::bytes);
  if (owners.size() <= record::kMostOwners) return;
  constexpr std::size_t kKept = record::kMostOwners - kOwnerKindCount;
  std::map<std::uint32_t, std::uint64_t> rest;
  for (const record::Owner& owner : std::span(owners).subspan(kKept)) rest[owner.kind] += owner.bytes;
  owners.resize(kKept);
  for (const auto& [kind, bytes] : rest) owners.push_back({bytes, kind});
}

}  // namespace

ProcessWatch::ProcessWatch(pid_t pid, FileDescriptor file, std::uint64_t offset)
    : pid_(pid),
      file_(std::move(file)),
      offset_(offset),
      status_(open(format("/proc/{}/status", pid).c_str(), O_RDONLY | O_CLOEXEC)),
      timeline_(record::kIntervals) {
  // The process could write anything to its record, so the places to write at are not taken from there.
  read_header(header_);
  record::Header fresh{};
  record::lay_out(fresh, header_.flags);
  watch_ = fresh.watch;
  if ((header_.flags & record::kAttached) == 0) earlier_peak_bytes_ = 0;
}

bool ProcessWatch::is_asking() { return read_header(header_) && header_.asked != watch_.answered; }

bool ProcessWatch::look(const Diligence& diligence) {
  if (!read_header(header_)) return false;
  const std::string status = read_status();
  // /proc may hide a process, which still has to be answered.
  if (status.empty()) return status_.get() < 0 && (kill(pid_, 0) == 0 || errno == EPERM);
  const std::uint64_t previous_bytes = std::exchange(resident_bytes_, bytes_of(status, "VmRSS"));
  // Other threads may outlive the first.
  if (resident_bytes_ == 0) return number_field_of(status, "Threads") > 1;

  const bool divides = header_.replacing == 0 && is_worth_dividing(diligence, previous_bytes);
  std::vector<record::Owner> owners = divides ? find_owners() : std::vector<record::Owner>();
  // Pages that went as they were divided could not be told apart.
  if (divides && bytes_of(read_status(), "VmRSS") < resident_bytes_ - resident_bytes_ / kResidentShares) owners.clear();
  if (record::Header after{}; !read_header(after) || after.replacing != 0) return true;
  watch_.alive_ns = monotonic_ns() - header_.start_ns;
  std::uint64_t sum = 0;
  for (const record::Owner& owner : owners) sum += owner.bytes;
  if (sum > divided_bytes_ && write(watch_.owners.offset, owners.data(), owners.size())) {
    divided_bytes_ = sum;
    watch_.owners.count = owners.size();
    watch_.owners_ns = watch_.alive_ns;
  }

  const std::uint64_t kernel_peak = bytes_of(status, "VmHWM");
  if (!earlier_peak_bytes_) earlier_peak_bytes_ = kernel_peak;
  add_sample(std::max({resident_bytes_, divided_bytes_, kernel_peak > *earlier_peak_bytes_ ? kernel_peak : 0}));
  const std::uint64_t looked_at = header_.asked != watch_.answered ? kernel_peak + kLeastNewsBytes : 0;
  watch_.ask_above_bytes =
      std::max({watch_.ask_above_bytes, looked_at, divided_bytes_ + divided_bytes_ / kResidentShares});
  return true;
}

void ProcessWatch::answer(std::uint64_t combined_peak_bytes) {
  watch_.combined_peak_bytes = combined_peak_bytes;
  watch_.answered = header_.asked;
  write(offsetof(record::Header, watch), &watch_, 1);
}

bool ProcessWatch::read_header(record::Header& header) const {
  return pread(file_.get(), &header, sizeof header, static_cast<off_t>(offset_)) == sizeof header;
}

std::string ProcessWatch::read_status() const {
  char buffer[8192];
  return {buffer, static_cast<std::size_t>(std::max<ssize_t>(pread(status_.get(), buffer, sizeof buffer, 0), 0))};
}

// A set that is still growing will be divided again soon, so it is left for longer.
bool ProcessWatch::is_worth_dividing(const Diligence& diligence, std::uint64_t previous_bytes) const {
  const bool may_be_peak = header_.asked != watch_.answered || resident_bytes_ == previous_bytes;
  const std::uint64_t shares = (may_be_peak ? kResidentShares : 8) / (diligence.is_hurried ? 2 : 1);
  return resident_bytes_ >= diligence.least_bytes && resident_bytes_ > divided_bytes_ + divided_bytes_ / shares;
}

std::vector<record::Owner> ProcessWatch::find_owners() const {
  const std::string smaps = read_proc_file_if_there(pid_, "smaps");
  const std::vector<MappedRange> claims = read_claims(pid_, header_.mapping_table);
  std::map<std::uint32_t, std::string> names = {{0, ""}};
  const auto name_of = [&](std::uint32_t tag) -> const std::string& {
    const auto [place, is_new] = names.try_emplace(tag);
    char text[sizeof record::Owner::name] = {};
    const auto at = static_cast<off_t>(offset_ + header_.text.offset + tag - 1);
    if (is_new && pread(file_.get(), text, sizeof text - 1, at) > 0) place->second = text;
    return place->second;
  };
  std::map<std::tuple<OwnerKind, std::uint32_t, std::string>, std::uint64_t> sums;
  try {
    for (const Share& share : resident_shares(pid_, parse_mappings(smaps), claims)) {
      const MappingTag tag = share.claim != nullptr ? share.claim->tag : MappingTag{};
      const std::string& name = share.owner_kind == OwnerKind::kMapping ? name_of(tag.name) : share.owner;
      sums[{share.owner_kind, tag.site, name}] += share.resident.bytes();
    }
  } catch (const Error&) {
    return {};  // It ended meanwhile.
  }
  std::vector<record::Owner> owners;
  for (const auto& [key, bytes] : sums) {
    const auto& [kind, site, name] = key;
    record::Owner& owner = owners.emplace_back(record::Owner{bytes, static_cast<std::uint32_t>(kind), site});
    constexpr std::size_t kLongest = sizeof owner.name - 1;
    name.copy(owner.name, kLongest, name.size() - std::min(name.size(), kLongest));
  }
  fit_into_record(owners);
  return owners;
}

void ProcessWatch::add_sample(std::uint64_t peak_bytes) {
  const TimelineWriter timeline = {timeline_.data(), watch_.timeline.count, watch_.interval_ns};
  if (peak_bytes > watch_.peak_bytes) {
    watch_.peak_bytes = peak_bytes;
    watch_.peak_ns = watch_.alive_ns;
    timeline.add(watch_.alive_ns, peak_bytes);
  }
  timeline.add(watch_.alive_ns, resident_bytes_);
  write(watch_.timeline.offset, timeline_.data(), watch_.timeline.count);
}

template <class Item>
bool ProcessWatch::write(std::uint64_t offset, const Item* items, std::size_t count) const {
  const auto bytes = static_cast<ssize_t>(count * sizeof(Item));
  return pwrite(file_.get(), items, bytes, static_cast<off_t>(offset_ + offset)) == bytes;
}

}  // namespace thimble::heap
