// An ELF file of either class and byte order, read through checked slices. Nothing is copied: names and contents
// point into the caller's bytes. Types and flags are the constants of <elf.h>.
#pragma once

#include <elf.h>

#include <bit>
#include <cstdint>
#include <string_view>
#include <vector>

#include "base/byte_reader.h"
#include "elf/mapped_file.h"

namespace thimble::elf {

struct Section {
  std::string_view name;
  std::uint32_t type = SHT_NULL;
  std::uint64_t flags = 0;
  std::uint64_t address = 0;
  std::uint64_t offset = 0;
  std::uint64_t size = 0;
  std::uint32_t link = 0;
  std::uint32_t info = 0;

  bool writable() const { return (flags & SHF_ALLOC) != 0 && (flags & SHF_WRITE) != 0; }
};

struct Segment {
  std::uint32_t type = PT_NULL;
  std::uint32_t flags = 0;
  std::uint64_t offset = 0;
  std::uint64_t address = 0;
  std::uint64_t file_size = 0;
  std::uint64_t memory_size = 0;

  bool writable() const { return (flags & PF_W) != 0; }
  std::uint64_t end() const { return address + memory_size; }
};

class ElfFile {
 public:
  // Throws if the headers are damaged or a section lies outside `bytes`. No address plus its size overflows.
  explicit ElfFile(Bytes bytes);

  std::uint16_t type() const { return type_; }
  std::uint16_t machine() const { return machine_; }
  std::endian order() const { return file_.order(); }
  bool is_64_bit() const { return is_64_bit_; }
  std::uint64_t word_bytes() const { return is_64_bit_ ? 8 : 4; }

  const std::vector<Section>& sections() const { return sections_; }
  const std::vector<Segment>& segments() const { return segments_; }
  const Section& section(std::uint64_t index) const;
  // The first that matches, or null.
  const Section* find_section(std::string_view name) const;
  const Section* find_section(std::uint32_t type) const;
  const Segment* find_segment(std::uint32_t type) const;

  // What the file stores, which for .bss is nothing. `subject` names it in errors.
  ByteReader content(const Section& section, std::string_view subject) const;
  ByteReader content(const Segment& segment, std::string_view subject) const;
  // The bytes that are loaded at `address`.
  ByteReader content_at(std::uint64_t address, std::uint64_t size, std::string_view subject) const;

  // An address, offset or size in this file's width.
  std::uint64_t read_word(ByteReader& reader) const { return is_64_bit_ ? reader.u64() : reader.u32(); }

  // The raw bytes of the GNU build ID; empty if there is none.
  std::string_view build_id() const;

 private:
  struct TablePlace {
    std::uint64_t offset = 0;
    std::uint64_t entry_size = 0;
    std::uint64_t count = 0;
  };

  ByteReader stored(std::uint64_t offset, std::uint64_t size, std::string_view subject) const;
  void read_sections(TablePlace place, std::uint32_t names_index);
  void read_segments(TablePlace place);
  Section read_section(ByteReader& entry, std::uint32_t& name_offset) const;

  ByteReader file_;
  bool is_64_bit_ = false;
  std::uint16_t type_ = ET_NONE;
  std::uint16_t machine_ = EM_NONE;
  std::vector<Section> sections_;
  std::vector<Segment> segments_;
};

// The text at `offset` of a string table.
std::string_view string_at(ByteReader table, std::uint64_t offset);

}  // namespace thimble::elf
