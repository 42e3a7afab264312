#include "heap/ledger/shares.h"

#include <algorithm>
#include <set>

#include "base/byte_size.h"
#include "base/paths.h"
#include "heap/ledger/anonymous_pages.h"
#include "heap/ledger/devices.h"
#include "heap/ledger/page_map.h"
#include "heap/probe/settings.h"

namespace thimble::heap {
namespace {

Resident resident_of(const Mapping& mapping) {
  const std::uint64_t all = bytes_of(mapping.fields, "Rss");
  const std::uint64_t own = bytes_of(mapping.fields, "Private_Clean") + bytes_of(mapping.fields, "Private_Dirty");
  return {std::min(own, all), all - std::min(own, all)};
}

// A page of a private mapping is dirtied once the process has its own copy, which the kernel counts as anonymous. Its
// "dirty" would also take in a freshly built library that is not yet on the disk.
std::vector<Share> divide_file(const Mapping& mapping, Resident all, OwnerKind owner) {
  const std::uint64_t private_dirty = std::min(bytes_of(mapping.fields, "Private_Dirty"), all.private_bytes);
  const std::uint64_t shared_dirty = std::min(bytes_of(mapping.fields, "Shared_Dirty"), all.shared_bytes);
  Resident dirtied = {private_dirty, shared_dirty};
  if (!mapping.permissions.ends_with('s')) {
    const std::uint64_t copied = std::min(bytes_of(mapping.fields, "Anonymous"), all.bytes());
    dirtied.shared_bytes = std::min(copied - std::min(copied, private_dirty), all.shared_bytes);
    dirtied.private_bytes = copied - dirtied.shared_bytes;
  }
  return {{mapping.name, PageKind::kDirtyFile, owner == OwnerKind::kCode ? OwnerKind::kData : owner, dirtied},
          {mapping.name,
           PageKind::kCleanFile,
           owner,
           {all.private_bytes - dirtied.private_bytes, all.shared_bytes - dirtied.shared_bytes}}};
}

// Anonymous to the program, although the kernel gives it a file.
bool is_shared_anonymous(const std::string& name) {
  return name == "/dev/zero (deleted)" || name.starts_with("/SYSV") || name.starts_with("[anon_shmem:");
}

bool is_ours(const std::string& path) {
  const std::string_view name = file_name(path);
  return name.starts_with("libthimble_probe.so") || name.starts_with("thimble-attach-");
}

class Divider {
 public:
  Divider(pid_t pid, const std::vector<Mapping>& mappings)
      : mappings_(mappings), pages_(pid), anonymous_(pid, mappings, pages_) {
    for (const Mapping& mapping : mappings) {
      if (mapping.permissions.find('x') != std::string::npos) code_files_.insert(mapping.name);
      has_tables_ |= is_ours(mapping.name) || file_name(mapping.name).starts_with("libthimble_memory.so");
    }
  }

  void add(std::size_t index, std::span<const MappedRange> claims) {
    const Mapping& mapping = mappings_[index];
    Resident rest = resident_of(mapping);
    if (rest.bytes() == 0) return;
    for (const MappedRange& claim : claims) {
      Resident present;
      if (claim.begin <= mapping.begin && claim.end >= mapping.end) {
        present = rest;
      } else {
        pages_.for_each_present(std::max(claim.begin, mapping.begin), std::min(claim.end, mapping.end),
                                [&](const PresentPage& page) { present += page.resident(); });
      }
      const bool is_file = claim.tag.is_file && claim.tag.name == 0;
      keep({mapping.name, PageKind::kAnonymous, is_file ? kind_of_file(mapping) : OwnerKind::kMapping,
            take(rest, present), &claim});
    }
    if (rest.bytes() == 0) return;
    const bool is_probe = is_part_of_probe(mapping);
    if (is_probe && mapping.name.empty()) return keep({kProbeOwner, PageKind::kAnonymous, OwnerKind::kProbe, rest});
    for (Share& share : mapping.name.empty() ? anonymous_.divide(index, rest, claims) : divide_named(mapping, rest)) {
      if (is_probe || is_ours(share.owner)) share = {kProbeOwner, share.kind, OwnerKind::kProbe, share.resident};
      keep(std::move(share));
    }
  }

  std::vector<Share> finish() { return std::move(shares_); }

 private:
  void keep(Share share) {
    if (share.resident.bytes() > 0) shares_.push_back(std::move(share));
  }

  // See mark_as_ours() for the flags.
  bool is_part_of_probe(const Mapping& mapping) const {
    if (!has_tables_) return false;
    const std::string_view flags = field_of(mapping.fields, "VmFlags");
    const auto has = [flags](const char* flag) { return flags.find(flag) != std::string_view::npos; };
    if (mapping.name.empty()) return has("dd") && has("nh");
    const bool is_shared = mapping.permissions.ends_with('s');
    return is_shared && (mapping.name.ends_with(kRecordEnding) || file_name(mapping.name) == kBoardName);
  }

  OwnerKind kind_of_file(const Mapping& mapping) const {
    if (device_kind_of(mapping.name)) return OwnerKind::kDevice;
    return code_files_.contains(mapping.name) || mapping.name.starts_with("[v") ? OwnerKind::kCode : OwnerKind::kFile;
  }

  std::vector<Share> divide_named(const Mapping& mapping, Resident resident) const {
    const std::string& name = mapping.name;
    if (name == "[heap]" || name.starts_with("[anon: glibc: malloc"))
      return {{name, PageKind::kHeap, OwnerKind::kHeap, resident}};
    if (name.starts_with("[stack") || name.starts_with("[anon: glibc: pthread")) {
      return {{name == "[stack]" ? name : "[thread stacks]", PageKind::kStack, OwnerKind::kStack, resident}};
    }
    if (is_shared_anonymous(name))
      return {{"[shared anonymous]", PageKind::kAnonymous, OwnerKind::kAnonymous, resident}};
    if (name.starts_with("[anon:")) return {{name, PageKind::kAnonymous, OwnerKind::kAnonymous, resident}};
    return divide_file(mapping, resident, kind_of_file(mapping));
  }

  const std::vector<Mapping>& mappings_;
  PageMap pages_;
  AnonymousPages anonymous_;
  std::set<std::string_view> code_files_;
  bool has_tables_ = false;
  std::vector<Share> shares_;
};

}  // namespace

std::vector<Share> resident_shares(pid_t pid, const std::vector<Mapping>& mappings,
                                   std::span<const MappedRange> claims) {
  Divider divider(pid, mappings);
  for (std::size_t i = 0; i < mappings.size(); ++i) {
    const auto first =
        std::ranges::partition_point(claims, [&](const MappedRange& claim) { return claim.end <= mappings[i].begin; });
    const auto last =
        std::find_if(first, claims.end(), [&](const MappedRange& claim) { return claim.begin >= mappings[i].end; });
    divider.add(i, {first, last});
  }
  return divider.finish();
}

std::uint64_t bytes_of(std::string_view fields, std::string_view name) { return number_field_of(fields, name) * kKiB; }

Resident take(Resident& rest, Resident wanted) {
  const Resident taken = {std::min(rest.private_bytes, wanted.private_bytes),
                          std::min(rest.shared_bytes, wanted.shared_bytes)};
  rest = {rest.private_bytes - taken.private_bytes, rest.shared_bytes - taken.shared_bytes};
  return taken;
}

}  // namespace thimble::heap
