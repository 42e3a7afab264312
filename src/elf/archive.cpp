#include "elf/archive.h"

#include <algorithm>
#include <charconv>

#include "base/byte_reader.h"
#include "base/error.h"

namespace thimble::elf {
namespace {

constexpr std::size_t kMagicBytes = 8;
constexpr std::size_t kHeaderBytes = 60;

std::string_view without_trailing(std::string_view text, char filler) {
  return text.substr(0, text.find_last_not_of(filler) + 1);
}

// Fields are padded with spaces. After the offset of a long name, GNU ar can also leave a slash.
std::uint64_t parse_decimal(std::string_view field, std::uint64_t header_offset) {
  const std::string_view digits = field.substr(0, field.find_last_not_of(" /") + 1);
  std::uint64_t number = 0;
  const auto [end, problem] = std::from_chars(digits.data(), digits.data() + digits.size(), number);
  if (problem != std::errc() || end != digits.data() + digits.size()) {
    fail("the archive is damaged: the member at offset {} has \"{}\" for a number", header_offset, digits);
  }
  return number;
}

struct Header {
  std::uint64_t offset;
  std::string_view name;
  std::uint64_t size;
};

void require(const ByteReader& archive, std::uint64_t count) {
  if (count <= archive.remaining()) return;
  fail("the archive is truncated: it ends at {}, but a member takes {} bytes at offset {}", archive.size(), count,
       archive.position());
}

Header read_header(ByteReader& archive) {
  const std::uint64_t offset = archive.position();
  require(archive, kHeaderBytes);
  const std::string_view text = archive.text(kHeaderBytes);
  if (!text.ends_with("`\n")) fail("the archive is damaged: no member starts at offset {}", offset);
  return {offset, without_trailing(text.substr(0, 16), ' '), parse_decimal(text.substr(48, 10), offset)};
}

std::string_view long_name(std::string_view table, const Header& header) {
  if (header.name.find(':') != std::string_view::npos) {
    fail("the thin archive refers to members of another archive; name that archive itself");
  }
  const std::uint64_t start = parse_decimal(header.name.substr(1), header.offset);
  if (start >= table.size()) fail("the archive is damaged: the member at offset {} has no name", header.offset);
  const std::string_view rest = table.substr(start);
  return rest.substr(0, rest.find_first_of(std::string_view("\n\0", 2)));
}

bool is_symbol_index(std::string_view name) {
  return name == "/" || name == "/SYM64/" || name.starts_with("__.SYMDEF");
}

}  // namespace

void for_each_member(Bytes archive, FunctionRef<void(const ArchiveMember&)> visit) {
  ByteReader reader(archive, "the archive");
  const bool thin = reader.text(kMagicBytes) == "!<thin>\n";
  std::string_view long_names;
  while (!reader.at_end()) {
    const Header header = read_header(reader);
    ArchiveMember member{.name = header.name};
    member.external = thin && header.name != "//" && !is_symbol_index(header.name);
    ByteReader content(Bytes(), "an archive member");
    if (!member.external) {
      require(reader, header.size);
      content = reader.slice(reader.position(), header.size, "the archive");
      reader.skip(std::min<std::uint64_t>(header.size + header.size % 2, reader.remaining()));
    }

    if (header.name == "//") {
      long_names = content.text(content.remaining());
      continue;
    }
    if (header.name.starts_with("#1/")) {  // BSD puts a long name at the start of the content.
      member.name = without_trailing(content.text(parse_decimal(header.name.substr(3), header.offset)), '\0');
    }
    if (is_symbol_index(member.name)) continue;
    if (header.name.starts_with('/')) member.name = long_name(long_names, header);
    member.name = without_trailing(member.name, '/');
    member.offset = content.file_position();
    member.bytes = content.bytes(content.remaining());
    if (member.name != "__.LIBDEP") visit(member);  // That one lists the libraries that this one needs.
  }
}

}  // namespace thimble::elf
