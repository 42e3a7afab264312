#include "elf/cow/survey.h"

#include <dirent.h>
#include <sys/stat.h>

#include <algorithm>
#include <map>
#include <memory>
#include <set>

#include "base/error.h"
#include "base/paths.h"
#include "elf/archive.h"
#include "elf/cow/linked_usage.h"
#include "elf/cow/object_usage.h"
#include "elf/cow/variables.h"
#include "elf/debug_file.h"
#include "elf/dependencies.h"
#include "elf/file_kind.h"

namespace thimble::elf {
namespace {

std::vector<std::string> list_folder(const std::string& path) {
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  if (!folder) fail_with_errno("open", path);
  std::vector<std::string> paths;
  while (const dirent* entry = readdir(folder.get())) {
    const std::string_view name = entry->d_name;
    if (name != "." && name != "..") paths.push_back(format("{}{}{}", path, path.ends_with('/') ? "" : "/", name));
  }
  std::ranges::sort(paths);
  return paths;
}

// Why an ELF file has nothing to measure; empty if it has.
std::string_view reason_to_skip(const ElfFile& file) {
  if (file.type() == ET_CORE) return "a core dump, not a program";
  if (file.type() != ET_REL && file.type() != ET_EXEC && file.type() != ET_DYN) return "an ELF file of an unknown type";
  return is_debug_file(file) ? "a separate debug file; measure the file that it belongs to" : "";
}

class Surveyor {
 public:
  explicit Surveyor(const SurveyOptions& options) : options_(options) { survey_.page_bytes = options.page_bytes; }

  void add_named(const std::string& path) {
    struct stat status{};
    const bool is_folder = stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
    attempt(path, [&] { is_folder ? add_named_folder(path) : add_file(path, true); });
  }

  Survey finish() {
    apply_filters(survey_, options_);
    mark_repeats();
    return std::move(survey_);
  }

 private:
  void attempt(const std::string& name, FunctionRef<void()> work) {
    try {
      work();
    } catch (const Error& error) {
      survey_.errors.push_back({name, error.what()});
    }
  }

  void add_named_folder(const std::string& path) {
    const std::uint64_t before = binaries_met_;
    std::vector<std::string> links;
    add_folder(path, links);
    // Links come last, so that a library is reported under its own name.
    for (const std::string& link : links) attempt(link, [&] { add_file(link, false); });
    if (binaries_met_ == before) fail("the folder holds no ELF file or archive");
  }

  // Links to folders are not followed: they can form loops.
  void add_folder(const std::string& folder, std::vector<std::string>& links) {
    for (const std::string& path : list_folder(folder)) {
      struct stat status{};
      attempt(path, [&] {
        if (lstat(path.c_str(), &status) != 0) fail_with_errno("open", path);
        if (S_ISDIR(status.st_mode)) add_folder(path, links);
        if (S_ISREG(status.st_mode)) add_file(path, false);
      });
      if (S_ISLNK(status.st_mode) && stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode)) links.push_back(path);
    }
  }

  // What the user `named` must be measurable. What merely lies in a folder need not be.
  void add_file(const std::string& path, bool named) {
    const MappedFile mapped(path);
    const FileKind kind = identify(mapped.bytes());
    const bool binary = kind == FileKind::kElf || kind == FileKind::kArchive || kind == FileKind::kBitcode;
    if (binary) ++binaries_met_;
    if (!binary && !named) return skip(path, kind);
    if (binary && !seen_.insert(mapped.identity()).second) return;
    if (kind == FileKind::kArchive) return add_archive(path, mapped.bytes());

    const ElfFile file(mapped.bytes());
    if (const std::string_view reason = reason_to_skip(file); !reason.empty()) {
      (named ? survey_.errors : survey_.skipped).push_back({path, std::string(reason)});
    } else if (file.type() == ET_REL) {
      add_object(file, path, "", {.path = path});
    } else {
      survey_.files.push_back(measure_linked(file, path, options_.page_bytes, options_.debug_folders));
      if (options_.dependencies && !adding_dependencies_) add_dependencies(path);
    }
  }

  void skip(const std::string& path, FileKind kind) {
    const bool named_like_binary = path.ends_with(".o") || path.ends_with(".a") || path.ends_with(".so");
    if (named_like_binary || kind == FileKind::kLinkerScript) {
      survey_.skipped.push_back({path, std::string(describe(kind))});
    } else {
      ++survey_.other_files;
    }
  }

  void add_object(const ElfFile& file, const std::string& path, const std::string& member, DwarfSource source) {
    if (file.type() != ET_REL) fail("a linked file inside an archive; extract it to measure it");
    FileUsage& usage = survey_.files.emplace_back(measure_object(file, options_.page_bytes));
    usage.path = path;
    usage.member = member;
    if (has_dwarf(file)) usage.dwarf = std::move(source);
  }

  void add_archive(const std::string& path, Bytes bytes) {
    std::map<std::string_view, int> times_named;
    for_each_member(bytes, [&](const ArchiveMember& member) {
      const int nth = ++times_named[member.name];
      const std::string name = nth == 1 ? std::string(member.name) : format("{}#{}", member.name, nth);
      attempt(format("{}({})", path, name), [&] {
        if (!member.external) {
          return add_object(ElfFile(member.bytes), path, name, {path, member.offset, member.bytes.size()});
        }
        const std::string place = member.name.starts_with('/')
                                      ? std::string(member.name)
                                      : format("{}/{}", folder_of(real_path(path)), member.name);
        const MappedFile mapped(place);
        if (seen_.insert(mapped.identity()).second) add_object(ElfFile(mapped.bytes()), path, name, {.path = place});
      });
    });
    if (times_named.empty()) survey_.skipped.push_back({path, "an archive with no members"});
  }

  void add_dependencies(const std::string& path) {
    const Dependencies found = find_dependencies(path, options_.library_path);
    for (const MissingLibrary& library : found.missing) {
      survey_.errors.push_back({library.name, format("not found; {} needs it", library.needed_by)});
    }
    adding_dependencies_ = true;
    for (const std::string& library : found.paths) attempt(library, [&] { add_file(library, true); });
    adding_dependencies_ = false;
  }

  // The linker keeps the first copy of a COMDAT group, and the largest of a common variable.
  void mark_repeats() {
    std::map<std::string_view, const FileUsage*> group_owners;
    std::map<std::string_view, Variable*> commons;
    for (FileUsage& file : survey_.files) {
      for (Variable& variable : file.variables) {
        if (variable.common) {
          Variable*& kept = commons[variable.name];
          Variable* dropped = &variable;
          if (kept == nullptr || variable.bytes() > kept->bytes()) std::swap(kept, dropped);
          if (dropped != nullptr) dropped->repeated = true;
        } else if (!variable.group.empty()) {
          variable.repeated = group_owners.try_emplace(variable.group, &file).first->second != &file;
        }
      }
    }
  }

  const SurveyOptions& options_;
  Survey survey_;
  std::set<FileIdentity> seen_;
  std::uint64_t binaries_met_ = 0;
  bool adding_dependencies_ = false;
};

}  // namespace

Survey survey_files(const std::vector<std::string>& paths, const SurveyOptions& options) {
  Surveyor surveyor(options);
  for (const std::string& path : paths) surveyor.add_named(path);
  return surveyor.finish();
}

void apply_filters(Survey& survey, const SurveyOptions& options) {
  for (FileUsage& file : survey.files) {
    for (Variable& variable : file.variables) {
      variable.ignored = (options.ignore_cxx && is_cxx_support(variable)) ||
                         (options.ignore_profiling && is_profiling_support(variable));
    }
  }
}

}  // namespace thimble::elf
