#include "elf/cow/process_usage.h"

#include <sys/stat.h>

#include <algorithm>
#include <map>

#include "base/error.h"
#include "elf/cow/linked_usage.h"
#include "elf/cow/process_memory.h"
#include "elf/cow/variables.h"

namespace thimble::elf {
namespace {

std::uint64_t page_start(std::uint64_t address) { return address / page_bytes() * page_bytes(); }

// The load bias, if `first` is the start of `file` as a loader lays it out, and not a part of it or a plain view of it.
std::optional<std::uint64_t> load_bias(const ProcessMemory& process, const Mapping& first, const ElfFile& file) {
  const Segment* lowest = file.find_segment(PT_LOAD);
  if (lowest == nullptr) return std::nullopt;
  const std::uint64_t bias = first.addresses.begin - page_start(lowest->address);
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD || segment.file_size == 0) continue;
    const std::uint64_t address = bias + segment.address;
    const Mapping* mapping = process.mapping_at(address);
    if (mapping == nullptr || mapping->inode != first.inode ||
        mapping->offset + (address - mapping->addresses.begin) != segment.offset ||
        ((segment.flags & PF_X) != 0 && !mapping->executable)) {
      return std::nullopt;
    }
  }
  return bias;
}

// Compares variables in the process with what loading the file put there.
class Comparison {
 public:
  Comparison(const ProcessMemory& process, const ElfFile& file, const PageUsage& pages)
      : process_(process), file_(file), pages_(pages), relocations_(read_load_relocations(file)) {}

  Change of(const Variable& variable) const {
    Change change = Change::kUnchanged;
    // A page that is not private cannot differ from the file.
    const std::vector<Range>& dirty = pages_.dirty->ranges();
    for (auto run = std::ranges::upper_bound(dirty, variable.extent.begin, {}, &Range::end);
         run != dirty.end() && run->begin < variable.extent.end; ++run) {
      const std::uint64_t end = std::min(run->end, variable.extent.end);
      for (std::uint64_t at = std::max(run->begin, variable.extent.begin); at < end;) {
        const Range part{at, std::min(end, page_start(at) + page_bytes())};
        const Change here = compare(part);
        if (here == Change::kChanged) return here;
        if (here == Change::kUnknown) change = here;
        at = part.end;
      }
    }
    return change;
  }

 private:
  Change compare(Range part) const {
    if (!process_.readable()) return Change::kUnknown;
    std::vector<std::byte> actual(part.size());
    process_.read(pages_.load_bias + part.begin, actual);
    std::vector<std::byte> expected = stored_bytes(part);

    // The loader's own writes are not changes. We can redo those that only add the bias; the rest we cannot judge.
    bool certain = true;
    for (const Relocation& relocation : relocations_over(part)) {
      const Range written{std::max(relocation.address, part.begin),
                          std::min(relocation.address + relocation.size, part.end)};
      const std::uint64_t offset = written.begin - part.begin;
      if (relocation.symbol != 0 || written.size() != file_.word_bytes()) {
        certain = false;
      } else if (word_at(actual, offset) !=
                 to_word(pages_.load_bias + relocation.addend.value_or(word_at(expected, offset)))) {
        return Change::kChanged;
      }
      std::copy_n(actual.data() + offset, written.size(), expected.data() + offset);
    }
    if (actual != expected) return Change::kChanged;
    return certain ? Change::kUnchanged : Change::kUnknown;
  }

  std::span<const Relocation> relocations_over(Range part) const {
    const std::span<const Relocation> inside = relocations_in(relocations_, part);
    const Relocation* first = inside.data();
    if (first != relocations_.data() && first[-1].address + first[-1].size > part.begin) --first;
    return {first, inside.data() + inside.size()};
  }

  // Zeros where the file stores nothing.
  std::vector<std::byte> stored_bytes(Range part) const {
    std::vector<std::byte> bytes(part.size());
    for (const Segment& segment : file_.segments()) {
      const Range stored{segment.address, segment.address + segment.file_size};
      if (segment.type != PT_LOAD || !stored.contains(part.begin)) continue;
      ByteReader content = file_.content_at(part.begin, std::min(part.end, stored.end) - part.begin, "a segment");
      std::ranges::copy(content.bytes(content.size()), bytes.begin());
    }
    return bytes;
  }

  std::uint64_t word_at(Bytes bytes, std::uint64_t offset) const {
    ByteReader reader(bytes.subspan(offset), "a pointer", file_.order());
    return file_.read_word(reader);
  }

  std::uint64_t to_word(std::uint64_t value) const {
    return file_.is_64_bit() ? value : static_cast<std::uint32_t>(value);
  }

  const ProcessMemory& process_;
  const ElfFile& file_;
  const PageUsage& pages_;
  std::vector<Relocation> relocations_;
};

void observe(const ProcessMemory& process, const ElfFile& file, std::uint64_t bias, FileUsage& usage) {
  PageUsage& pages = *usage.pages;
  pages.load_bias = bias;
  RangeSet& dirty = pages.dirty.emplace();
  // Code is looked at too: text relocations and a debugger's breakpoints make it private.
  for (const Segment& segment : file.segments()) {
    if (segment.type != PT_LOAD) continue;
    const RangeSet found =
        process.private_pages(pages_of({bias + segment.address, bias + segment.end()}, page_bytes()));
    for (const Range range : found.ranges()) dirty.add({range.begin - bias, range.end - bias});
  }
  const Comparison comparison(process, file, pages);
  for (Variable& variable : usage.variables) {
    if (variable.kind == DataKind::kTbss) continue;
    variable.dirty_bytes = dirty.size_within(variable.extent);
    if (is_copy_on_write(variable.kind)) variable.change = comparison.of(variable);
  }
}

bool starts_like_elf(const std::string& path) {
  // Merely opening a device, such as a camera, can disturb it.
  struct stat status{};
  if (stat(path.c_str(), &status) == 0 && !S_ISREG(status.st_mode)) return false;
  std::byte magic[SELFMAG] = {};
  InputFile(path).read_some(0, magic);
  return as_text(magic) == ELFMAG;
}

// Nothing if `mapping` is not the start of a loaded file.
std::optional<FileUsage> measure_loaded(const ProcessMemory& process, const Mapping& mapping, const std::string& path,
                                        const SurveyOptions& options) {
  const MappedFile mapped(path);
  const ElfFile file(mapped.bytes());
  const std::optional<std::uint64_t> bias = load_bias(process, mapping, file);
  if (!bias) return std::nullopt;
  FileUsage usage = measure_linked(file, path, page_bytes(), options.debug_folders);
  usage.path = mapping.path;
  observe(process, file, *bias, usage);
  return usage;
}

// Fonts, devices and compiled scripts are mapped too. Only code from a file must be accounted for.
bool holds_code(const ProcessMemory& process, const Mapping& file) {
  return !file.path.starts_with("/memfd:") && !file.path.starts_with("/dev/") &&
         std::ranges::any_of(process.mappings(),
                             [&](const Mapping& mapping) { return mapping.executable && mapping.inode == file.inode; });
}

}  // namespace

Survey survey_process(int pid, const SurveyOptions& options) {
  const ProcessMemory process(pid);
  Survey survey;
  survey.page_bytes = page_bytes();
  if (!process.readable()) {
    survey.warnings.push_back(
        format("the contents of process {} may not be read (see kernel.yama.ptrace_scope), so its private pages are "
               "shown, but not which variables changed",
               pid));
  }
  std::map<std::string, std::string> causes;
  for (const Mapping& mapping : process.mappings()) {
    if (mapping.inode == 0 || mapping.offset != 0 || !mapping.path.starts_with('/')) continue;
    try {
      const std::string path = process.path_to(mapping);
      if (!starts_like_elf(path)) continue;
      if (std::optional<FileUsage> usage = measure_loaded(process, mapping, path, options)) {
        survey.files.push_back(std::move(*usage));
      } else if (holds_code(process, mapping)) {
        causes.try_emplace(mapping.path, "not mapped as its headers describe");
      }
    } catch (const Error& error) {
      if (holds_code(process, mapping)) causes[mapping.path] = error.what();
    }
  }
  // A file can be mapped from its start several times, and one of those is enough.
  for (const FileUsage& file : survey.files) causes.erase(file.path);
  for (const auto& [path, cause] : causes) survey.errors.push_back({path, cause});
  apply_filters(survey, options);
  return survey;
}

bool is_const_candidate(const Variable& variable) {
  return variable.kind == DataKind::kData && variable.change == Change::kUnchanged && !variable.name.empty() &&
         !is_cxx_support(variable) && !is_profiling_support(variable);
}

}  // namespace thimble::elf
