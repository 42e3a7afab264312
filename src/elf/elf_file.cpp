#include "elf/elf_file.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "elf/file_kind.h"

namespace thimble::elf {
namespace {

template <class T, class Matches>
const T* find_first(const std::vector<T>& items, Matches matches) {
  const auto found = std::find_if(items.begin(), items.end(), matches);
  return found == items.end() ? nullptr : &*found;
}

void check_extent(std::string_view what, std::uint64_t address, std::uint64_t size) {
  if (address + size < address) fail("{} is damaged: {} bytes at address {:#x} do not fit", what, size, address);
}

}  // namespace

std::string_view string_at(ByteReader table, std::uint64_t offset) {
  if (offset == 0 && table.size() == 0) return {};
  table.seek(offset);
  return table.zero_terminated_text();
}

ElfFile::ElfFile(Bytes bytes) : file_(bytes, "the ELF header") {
  if (const FileKind kind = identify(bytes); kind != FileKind::kElf) fail("{}", describe(kind));
  stored(0, sizeof(Elf32_Ehdr), "the ELF header");
  const std::string_view identity = file_.text(EI_NIDENT);
  const int width = static_cast<unsigned char>(identity[EI_CLASS]);
  const int order = static_cast<unsigned char>(identity[EI_DATA]);
  if (width != ELFCLASS32 && width != ELFCLASS64) fail("the ELF header is damaged: its class is {}", width);
  if (order != ELFDATA2LSB && order != ELFDATA2MSB) fail("the ELF header is damaged: its byte order is {}", order);
  is_64_bit_ = width == ELFCLASS64;
  file_.set_order(order == ELFDATA2LSB ? std::endian::little : std::endian::big);

  if (is_64_bit_) stored(0, sizeof(Elf64_Ehdr), "the ELF header");
  type_ = file_.u16();
  machine_ = file_.u16();
  file_.skip(4 + word_bytes());  // Version and entry point.
  TablePlace segment_table{.offset = read_word(file_)};
  TablePlace section_table{.offset = read_word(file_)};
  file_.skip(4 + 2);  // Flags and the header's size.
  segment_table.entry_size = file_.u16();
  segment_table.count = file_.u16();
  section_table.entry_size = file_.u16();
  section_table.count = file_.u16();
  const std::uint16_t names_index = file_.u16();

  if (section_table.offset != 0) read_sections(section_table, names_index);
  if (segment_table.count == PN_XNUM) segment_table.count = section(0).info;
  if (segment_table.count != 0) read_segments(segment_table);
}

ByteReader ElfFile::stored(std::uint64_t offset, std::uint64_t size, std::string_view subject) const {
  if (size == 0) return file_.slice(0, 0, subject);
  if (offset > file_.size() || size > file_.size() - offset) {
    fail("the file is truncated: it ends at {}, but {} takes {} bytes at offset {}", file_.size(), subject, size,
         offset);
  }
  return file_.slice(offset, size, subject);
}

Section ElfFile::read_section(ByteReader& entry, std::uint32_t& name_offset) const {
  name_offset = entry.u32();
  Section section;
  section.type = entry.u32();
  section.flags = read_word(entry);
  section.address = read_word(entry);
  section.offset = read_word(entry);
  section.size = read_word(entry);
  section.link = entry.u32();
  section.info = entry.u32();
  return section;
}

void ElfFile::read_sections(TablePlace place, std::uint32_t names_index) {
  constexpr std::string_view kSubject = "the section table";
  if (place.entry_size != (is_64_bit_ ? sizeof(Elf64_Shdr) : sizeof(Elf32_Shdr))) {
    fail("the ELF header is damaged: it gives {} bytes for a section header", place.entry_size);
  }
  // Numbers too large for the ELF header are kept in section 0.
  ByteReader first_entry = stored(place.offset, place.entry_size, kSubject);
  std::uint32_t unused = 0;
  const Section first = read_section(first_entry, unused);
  if (place.count == 0) place.count = first.size;
  if (names_index == SHN_XINDEX) names_index = first.link;

  ByteReader table = stored(place.offset, checked_multiply(place.count, place.entry_size), kSubject);
  std::vector<std::uint32_t> name_offsets(place.count);
  sections_.reserve(place.count);
  for (std::uint64_t i = 0; i < place.count; ++i) {
    table.seek(i * place.entry_size);
    const Section& added = sections_.emplace_back(read_section(table, name_offsets[i]));
    check_extent(kSubject, added.address, added.size);
    content(added, "a section");
  }
  if (names_index == SHN_UNDEF) return;
  const ByteReader names = content(section(names_index), "the table of section names");
  for (std::uint64_t i = 0; i < place.count; ++i) sections_[i].name = string_at(names, name_offsets[i]);
}

void ElfFile::read_segments(TablePlace place) {
  if (place.entry_size != (is_64_bit_ ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr))) {
    fail("the ELF header is damaged: it gives {} bytes for a program header", place.entry_size);
  }
  ByteReader table = stored(place.offset, place.count * place.entry_size, "the segment table");
  while (!table.at_end()) {
    Segment& segment = segments_.emplace_back();
    segment.type = table.u32();
    if (is_64_bit_) segment.flags = table.u32();
    segment.offset = read_word(table);
    segment.address = read_word(table);
    table.skip(word_bytes());  // Physical address.
    segment.file_size = read_word(table);
    segment.memory_size = read_word(table);
    if (!is_64_bit_) segment.flags = table.u32();
    table.skip(word_bytes());  // Alignment.
    check_extent("the segment table", segment.address, std::max(segment.memory_size, segment.file_size));
  }
}

const Section& ElfFile::section(std::uint64_t index) const {
  if (index >= sections_.size()) fail("the file is damaged: it refers to section {} of {}", index, sections_.size());
  return sections_[index];
}

const Section* ElfFile::find_section(std::string_view name) const {
  return find_first(sections_, [&](const Section& section) { return section.name == name; });
}

const Section* ElfFile::find_section(std::uint32_t type) const {
  return find_first(sections_, [&](const Section& section) { return section.type == type; });
}

const Segment* ElfFile::find_segment(std::uint32_t type) const {
  return find_first(segments_, [&](const Segment& segment) { return segment.type == type; });
}

ByteReader ElfFile::content(const Section& section, std::string_view subject) const {
  return stored(section.offset, section.type == SHT_NOBITS || section.type == SHT_NULL ? 0 : section.size, subject);
}

ByteReader ElfFile::content(const Segment& segment, std::string_view subject) const {
  return stored(segment.offset, segment.file_size, subject);
}

ByteReader ElfFile::content_at(std::uint64_t address, std::uint64_t size, std::string_view subject) const {
  if (size == 0) return stored(0, 0, subject);
  for (const Segment& segment : segments_) {
    if (segment.type == PT_LOAD && address >= segment.address && address - segment.address < segment.file_size) {
      return content(segment, subject).slice(address - segment.address, size, subject);
    }
  }
  fail("{} is at address {:#x}, where nothing is loaded from the file", subject, address);
}

std::string_view ElfFile::build_id() const {
  const Section* section = find_section(".note.gnu.build-id");
  if (section == nullptr || section->type != SHT_NOTE) return {};
  ByteReader note = content(*section, "the build ID");
  const std::uint64_t owner_size = note.u32();
  const std::uint64_t id_size = note.u32();
  note.skip(4 + round_up(owner_size, 4));
  return note.text(id_size);
}

}  // namespace thimble::elf
