#include "elf/declarations.h"

#include <dwarf.h>
#include <elfutils/libdwfl.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>

#include <memory>
#include <optional>

#include "base/error.h"
#include "base/file.h"
#include "elf/zstd_sections.h"

namespace thimble::elf {
namespace {

// Bounds the walks through scopes and types, which damaged DWARF can make endless.
constexpr int kDeepest = 64;

// libdwfl's own search would ask a debuginfod server.
int find_no_debug_file(Dwfl_Module*, void**, const char*, Dwarf_Addr, const char*, const char*, GElf_Word, char**) {
  return -1;
}

constexpr Dwfl_Callbacks kCallbacks{.find_debuginfo = find_no_debug_file,
                                    .section_address = dwfl_offline_section_address};

// libdwfl reads whole files, so a member of an archive is copied out.
FileDescriptor open_source(const DwarfSource& source) {
  if (source.offset == 0) {
    try {
      return open_without_zstd(source.path);
    } catch (const Error&) {
      return FileDescriptor();  // Sizes come from the symbols, and need no declarations.
    }
  }
  const FileDescriptor file(open(source.path.c_str(), O_RDONLY | O_CLOEXEC));
  FileDescriptor copy(memfd_create("member", MFD_CLOEXEC));
  auto offset = static_cast<off_t>(source.offset);
  for (std::uint64_t left = source.size; left > 0;) {
    const ssize_t count = sendfile(copy.get(), file.get(), &offset, left);
    if (count <= 0) return FileDescriptor();
    left -= static_cast<std::uint64_t>(count);
  }
  return copy;
}

std::optional<Dwarf_Addr> fixed_address(Dwarf_Die& variable) {
  Dwarf_Attribute location;
  Dwarf_Op* steps = nullptr;
  std::size_t count = 0;
  if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &steps, &count) != 0 || count != 1) return {};
  if (steps->atom == DW_OP_addr) return steps->number;
  if (steps->atom != DW_OP_addrx && steps->atom != DW_OP_GNU_addr_index) return {};
  Dwarf_Attribute entry;
  Dwarf_Addr address = 0;
  if (dwarf_getlocation_attr(&location, steps, &entry) != 0 || dwarf_formaddr(&entry, &address) != 0) return {};
  return address;
}

bool has_const_type(Dwarf_Die die) {
  for (int depth = 0; depth < kDeepest; ++depth) {
    Dwarf_Attribute type;
    if (dwarf_formref_die(dwarf_attr_integrate(&die, DW_AT_type, &type), &die) == nullptr) return false;
    const int tag = dwarf_tag(&die);
    if (tag != DW_TAG_typedef && tag != DW_TAG_array_type) return tag == DW_TAG_const_type;
  }
  return false;
}

// Not dwarf_decl_file(): in elfutils 0.188 it aborts on split DWARF, and takes DWARF 5's file 0 for "none".
// A split unit uses the file names of `skeleton`, its counterpart in the linked file.
const char* declared_file(Dwarf_Die& variable, Dwarf_Die& skeleton) {
  Dwarf_Attribute attribute;
  Dwarf_Word index = 0;
  if (dwarf_formudata(dwarf_attr_integrate(&variable, DW_AT_decl_file, &attribute), &index) != 0) return nullptr;
  std::uint8_t type = 0;
  Dwarf_Die unit;
  if (dwarf_cu_info(attribute.cu, nullptr, &type, &unit, nullptr, nullptr, nullptr, nullptr) != 0) return nullptr;
  Dwarf_Files* files = nullptr;
  if (dwarf_getsrcfiles(type == DW_UT_split_compile ? &skeleton : &unit, &files, nullptr) != 0) return nullptr;
  return dwarf_filesrc(files, index, nullptr, nullptr);
}

std::uint64_t declared_line(Dwarf_Die& variable) {
  Dwarf_Attribute attribute;
  Dwarf_Word line = 0;
  dwarf_formudata(dwarf_attr_integrate(&variable, DW_AT_decl_line, &attribute), &line);
  return line;
}

}  // namespace

class Declarations::Reader {
 public:
  Reader(Declarations& out, Dwfl_Module* module) : out_(out), module_(module) {}

  void read() {
    Dwarf* dwarf = dwfl_module_getdwarf(module_, &bias_);
    if (dwarf == nullptr) return;
    GElf_Ehdr header;
    is_object_ = gelf_getehdr(dwarf_getelf(dwarf), &header) != nullptr && header.e_type == ET_REL;
    Dwarf_CU* unit = nullptr;
    std::uint8_t type = 0;
    Dwarf_Die split_root;
    while (dwarf_get_units(dwarf, unit, &unit, nullptr, &type, &root_, &split_root) == 0) {
      Dwarf_Die& scope = type == DW_UT_skeleton ? split_root : root_;
      if (scope.addr != nullptr) read_scope(scope, 0);
    }
  }

 private:
  void read_scope(Dwarf_Die& scope, int depth) {
    Dwarf_Die child;
    if (depth > kDeepest || dwarf_child(&scope, &child) != 0) return;
    do {
      const int tag = dwarf_tag(&child);
      if (tag == DW_TAG_variable) {
        read_variable(child);
      } else if (tag == DW_TAG_namespace || tag == DW_TAG_module || tag == DW_TAG_subprogram ||
                 tag == DW_TAG_lexical_block) {
        read_scope(child, depth + 1);
      }
    } while (dwarf_siblingof(&child, &child) == 0);
  }

  void read_variable(Dwarf_Die& variable) {
    std::optional<Dwarf_Addr> address = fixed_address(variable);
    const char* file = address ? declared_file(variable, root_) : nullptr;
    if (file == nullptr) return;
    Declaration declaration{file, declared_line(variable), has_const_type(variable)};

    GElf_Word section = 0;
    if (is_object_) {
      const char* name = dwarf_diename(&variable);
      if (name != nullptr && dwarf_hasattr_integrate(&variable, DW_AT_external) != 0) out_.by_name_[name] = declaration;
      // libdwfl has laid the object's sections out at addresses of its own.
      *address += bias_;
      const int index = dwfl_module_relocate_address(module_, &*address);
      if (index < 0 || dwfl_module_relocation_info(module_, index, &section) == nullptr) return;
    }
    out_.by_place_.try_emplace({section, *address}, std::move(declaration));
  }

  Declarations& out_;
  Dwfl_Module* module_;
  Dwarf_Die root_{};  // Of the unit being read.
  Dwarf_Addr bias_ = 0;
  bool is_object_ = false;
};

Declarations::Declarations(const DwarfSource& source) {
  if (source.path.empty()) return;
  FileDescriptor file = open_source(source);
  const std::unique_ptr<Dwfl, void (*)(Dwfl*)> session(dwfl_begin(&kCallbacks), dwfl_end);
  if (file.get() < 0 || !session) return;
  Dwfl_Module* module = dwfl_report_offline(session.get(), "", source.path.c_str(), file.get());
  if (module == nullptr) return;
  file.release();  // The session closes it.
  dwfl_report_end(session.get(), nullptr, nullptr);
  Reader(*this, module).read();
}

const Declaration* Declarations::find(std::uint32_t section, std::uint64_t address) const {
  const auto found = by_place_.find({section, address});
  return found == by_place_.end() ? nullptr : &found->second;
}

const Declaration* Declarations::find(const std::string& name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? nullptr : &found->second;
}

}  // namespace thimble::elf
