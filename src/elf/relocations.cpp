#include "elf/relocations.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "elf/dynamic.h"
#include "elf/symbols.h"

namespace thimble::elf {
namespace {

constexpr std::string_view kRelocationTable = "a relocation table";

// Numbers that older or all versions of <elf.h> lack. Each table's size has a tag of its own.
constexpr std::uint64_t kRelrTag = 36;
constexpr std::uint64_t kRelrSizeTag = 35;
constexpr std::uint64_t kAndroidRelTag = 0x6000000f;
constexpr std::uint64_t kAndroidRelaTag = 0x60000011;
constexpr std::uint64_t kAndroidRelrTag = 0x6fffe000;
constexpr std::uint32_t kCompactSection = 0x40000014;  // LLVM's SHT_CREL.
constexpr std::uint16_t kLoongArch = 258;

// The relocations that write more than one word.
struct WideTypes {
  std::uint16_t machine;
  std::uint32_t copy;
  std::uint32_t tls_descriptor = 0;
};

constexpr WideTypes kWideTypes[] = {
    {EM_X86_64, R_X86_64_COPY, R_X86_64_TLSDESC},
    {EM_386, R_386_COPY, R_386_TLS_DESC},
    {EM_AARCH64, R_AARCH64_COPY, R_AARCH64_TLSDESC},
    {EM_ARM, R_ARM_COPY, R_ARM_TLS_DESC},
    {EM_RISCV, R_RISCV_COPY},
    {kLoongArch, 4},
    {EM_PPC, R_PPC_COPY},
    {EM_PPC64, R_PPC64_COPY},
    {EM_S390, R_390_COPY},
    {EM_MIPS, R_MIPS_COPY},
    {EM_SPARC, R_SPARC_COPY},
    {EM_SPARCV9, R_SPARC_COPY},
    {EM_68K, R_68K_COPY},
    {EM_SH, R_SH_COPY},
    {EM_ALPHA, R_ALPHA_COPY},
    {EM_PARISC, R_PARISC_COPY},
};

void split_info(const ElfFile& file, std::uint64_t info, Relocation& relocation) {
  if (file.is_64_bit() && file.machine() == EM_MIPS && file.order() == std::endian::little) {
    // MIPS64 stores a 32-bit symbol and then single bytes, the last of which is the type.
    relocation.symbol = static_cast<std::uint32_t>(info);
    relocation.type = info >> 56;
  } else {
    relocation.symbol = file.is_64_bit() ? ELF64_R_SYM(info) : ELF32_R_SYM(info);
    relocation.type = file.is_64_bit() ? ELF64_R_TYPE(info) : ELF32_R_TYPE(info);
  }
}

void read_plain(const ElfFile& file, ByteReader table, bool has_addends, std::vector<Relocation>& out) {
  while (!table.at_end()) {
    Relocation relocation{.address = file.read_word(table), .size = file.word_bytes()};
    split_info(file, file.read_word(table), relocation);
    if (has_addends) relocation.addend = file.read_word(table);
    if (relocation.type != 0) out.push_back(relocation);  // Type 0 does nothing, on every machine.
  }
}

// An even word is an address. An odd one is a bitmap of the words that follow what came before it.
void read_relr(const ElfFile& file, ByteReader table, std::vector<Relocation>& out) {
  const std::uint64_t word = file.word_bytes();
  for (std::uint64_t next = 0; !table.at_end();) {
    const std::uint64_t entry = file.read_word(table);
    if (entry % 2 == 0) {
      out.push_back({entry, word});
      next = entry + word;
      continue;
    }
    for (std::uint64_t bit = 1; bit < 8 * word; ++bit, next += word) {
      if ((entry >> bit) % 2 == 1) out.push_back({next, word});
    }
  }
}

// Signed LEB128, as two's complement.
std::uint64_t read_signed(ByteReader& reader) {
  std::uint64_t value = 0;
  for (int shift = 0; shift < 64;) {
    const std::uint64_t byte = reader.u8();
    value |= (byte & 0x7f) << shift;
    shift += 7;
    if (byte < 0x80) return (byte & 0x40) != 0 && shift < 64 ? value | ~std::uint64_t{0} << shift : value;
  }
  fail("{} is damaged: the number before offset {} is too long", kRelocationTable, reader.file_position());
}

// Android's "APS2": groups of relocations, each of which states once what its members share.
void read_packed(const ElfFile& file, ByteReader table, bool has_addends, std::vector<Relocation>& out) {
  constexpr std::uint64_t kSameInfo = 1, kSameStep = 2, kSameAddend = 4, kHasAddend = 8;
  constexpr std::uint64_t kMostRelocations = 1 << 24;  // A few bytes can claim any number.
  if (table.text(4) != "APS2") fail("a packed relocation table is of an unknown version");
  std::uint64_t remaining = read_signed(table);
  if (remaining > kMostRelocations) fail("a packed relocation table is damaged: it claims {} entries", remaining);
  std::uint64_t address = read_signed(table);
  std::uint64_t addend = 0;
  while (remaining > 0) {
    const std::uint64_t count = read_signed(table);
    if (count > remaining) fail("a packed relocation table is damaged before offset {}", table.file_position());
    remaining -= count;
    const std::uint64_t flags = read_signed(table);
    const auto has = [&](std::uint64_t flag) { return (flags & flag) != 0; };
    const std::uint64_t step = has(kSameStep) ? read_signed(table) : 0;
    const std::uint64_t info = has(kSameInfo) ? read_signed(table) : 0;
    if (!has(kHasAddend)) addend = 0;
    if (has(kHasAddend) && has(kSameAddend)) addend += read_signed(table);
    for (std::uint64_t i = 0; i < count; ++i) {
      address += has(kSameStep) ? step : read_signed(table);
      if (!file.is_64_bit()) address = static_cast<std::uint32_t>(address);
      Relocation& relocation = out.emplace_back(Relocation{address, file.word_bytes()});
      split_info(file, has(kSameInfo) ? info : read_signed(table), relocation);
      if (has(kHasAddend) && !has(kSameAddend)) addend += read_signed(table);
      if (has_addends) relocation.addend = addend;
    }
  }
}

void add_mips_got(const ElfFile& file, const DynamicTable& dynamic, std::vector<Relocation>& out) {
  const auto number = [&](std::uint64_t tag) { return dynamic.number(tag).value_or(0); };
  const std::uint64_t slots = number(DT_MIPS_LOCAL_GOTNO) + number(DT_MIPS_SYMTABNO) - number(DT_MIPS_GOTSYM);
  const std::uint64_t word = file.word_bytes();
  const std::uint64_t bytes = file.content_at(number(DT_PLTGOT), checked_multiply(slots, word), "the GOT").size();
  for (std::uint64_t offset = 0; offset < bytes; offset += word) out.push_back({number(DT_PLTGOT) + offset, word});
}

void widen(const ElfFile& file, const DynamicTable& dynamic, std::vector<Relocation>& relocations) {
  for (const WideTypes& types : kWideTypes) {
    if (types.machine != file.machine()) continue;
    for (Relocation& relocation : relocations) {
      if (relocation.type == types.copy) {
        relocation.copies = true;
        relocation.size = loaded_symbol_size(file, dynamic.number(DT_SYMTAB).value_or(0), relocation.symbol);
      } else if (relocation.type != 0 && relocation.type == types.tls_descriptor) {
        relocation.size = 2 * file.word_bytes();
      }
    }
  }
}

std::vector<Relocation> read_dynamic_tables(const ElfFile& file, const DynamicTable& dynamic) {
  const auto table = [&](std::uint64_t address_tag, std::uint64_t size_tag) {
    return file.content_at(dynamic.number(address_tag).value_or(0), dynamic.number(size_tag).value_or(0),
                           kRelocationTable);
  };
  std::vector<Relocation> out;
  read_plain(file, table(DT_REL, DT_RELSZ), false, out);
  read_plain(file, table(DT_RELA, DT_RELASZ), true, out);
  read_plain(file, table(DT_JMPREL, DT_PLTRELSZ), dynamic.number(DT_PLTREL) == std::uint64_t{DT_RELA}, out);
  read_relr(file, table(kRelrTag, kRelrSizeTag), out);
  read_relr(file, table(kAndroidRelrTag, kAndroidRelrTag + 1), out);
  for (const std::uint64_t tag : {kAndroidRelTag, kAndroidRelaTag}) {
    if (dynamic.number(tag)) read_packed(file, table(tag, tag + 1), tag == kAndroidRelaTag, out);
  }
  if (file.machine() == EM_MIPS) add_mips_got(file, dynamic, out);
  widen(file, dynamic, out);
  return out;
}

}  // namespace

bool holds_relocations(const Section& section) {
  return section.type == SHT_REL || section.type == SHT_RELA || section.type == kCompactSection;
}

std::vector<Relocation> read_relocations(const ElfFile& file, const Section& section) {
  if (section.type == kCompactSection) fail("LLVM's experimental CREL relocations are not supported");
  std::vector<Relocation> out;
  read_plain(file, file.content(section, kRelocationTable), section.type == SHT_RELA, out);
  return out;
}

std::vector<Relocation> read_load_relocations(const ElfFile& file) {
  const DynamicTable dynamic(file);
  std::vector<Relocation> out;
  if (!dynamic.empty()) {
    out = read_dynamic_tables(file, dynamic);
  } else {
    // A static program patches its own indirect functions.
    for (const Section& section : file.sections()) {
      if (!holds_relocations(section) || (section.flags & SHF_ALLOC) == 0) continue;
      read_plain(file, file.content(section, kRelocationTable), section.type == SHT_RELA, out);
    }
  }
  std::ranges::stable_sort(out, {}, &Relocation::address);
  // On some machines the main table includes the one for lazy calls.
  out.erase(std::ranges::unique(out, {}, &Relocation::address).begin(), out.end());
  return out;
}

}  // namespace thimble::elf
