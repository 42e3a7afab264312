#include "elf/dependencies.h"

#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <optional>
#include <set>
#include <tuple>

#include "base/error.h"
#include "base/paths.h"
#include "elf/dynamic.h"
#include "elf/library_cache.h"

namespace thimble::elf {
namespace {

// What the search needs to know of one file.
struct Module {
  std::string path;
  FileIdentity identity;
  std::tuple<bool, std::endian, std::uint16_t> architecture;
  std::string origin;
  std::string interpreter;
  std::vector<std::string> names;  // DT_SONAME.
  std::vector<std::string> needed;
  std::optional<std::string> rpath;
  std::optional<std::string> runpath;
  bool skips_system_folders = false;
  const Module* loaded_by = nullptr;
};

Module read_module(const std::string& path) {
  const MappedFile mapped(path);
  const ElfFile file(mapped.bytes());
  const DynamicTable dynamic(file);
  Module module{path, mapped.identity(), {file.is_64_bit(), file.order(), file.machine()}};
  module.interpreter = interpreter_of(file);
  module.origin = folder_of(path);
  for (const std::string_view name : dynamic.strings(DT_SONAME)) module.names.emplace_back(name);
  for (const std::string_view name : dynamic.strings(DT_NEEDED)) module.needed.emplace_back(name);
  for (const std::string_view list : dynamic.strings(DT_RUNPATH)) module.runpath = list;
  for (const std::string_view list : dynamic.strings(DT_RPATH)) {
    if (!module.runpath) module.rpath = list;
  }
  module.skips_system_folders = (dynamic.number(DT_FLAGS_1).value_or(0) & DF_1_NODEFLIB) != 0;
  return module;
}

void replace_token(std::string& text, std::string_view name, std::string_view value) {
  for (const std::string& token : {format("${{{}}}", name), format("${}", name)}) {
    for (std::size_t at = text.find(token); at != std::string::npos; at = text.find(token, at + value.size())) {
      text.replace(at, token.size(), value);
    }
  }
}

class Search {
 public:
  Search(const std::string& path, std::string library_path) : library_path_(std::move(library_path)) {
    Module first = read_module(path);
    // The kernel follows links to a program, but the loader does not follow those to a library.
    if (!first.interpreter.empty()) first.origin = folder_of(real_path(path));
    add(std::move(first));
    library_folder_ = find_library_folder();
    if (!root().interpreter.empty()) {
      loader_ = try_path(root().interpreter);
      if (loader_) known_names_.insert(loader_->names.begin(), loader_->names.end());
    }
  }

  Dependencies run() {
    // Breadth first, as the loader goes. The queue grows meanwhile.
    for (std::size_t i = 0; i < modules_.size(); ++i) {
      for (const std::string& name : modules_[i].needed) load(name, modules_[i]);
    }
    if (loader_) {
      add(*loader_);
    } else if (!root().interpreter.empty()) {
      found_.missing.push_back({root().interpreter, root().path});
    }
    return std::move(found_);
  }

 private:
  const Module& root() const { return modules_.front(); }

  void add(Module module) {
    known_names_.insert(module.names.begin(), module.names.end());
    if (!known_files_.insert(module.identity).second) return;
    if (!modules_.empty()) found_.paths.push_back(module.path);
    modules_.push_back(std::move(module));
  }

  void load(const std::string& name, const Module& user) {
    if (!known_names_.insert(name).second) return;
    for (const std::string& path : candidates(name, user)) {
      if (std::optional<Module> module = try_path(path)) {
        module->loaded_by = &user;
        return add(std::move(*module));
      }
    }
    found_.missing.push_back({name, user.path});
  }

  // The loader passes over files for other architectures.
  std::optional<Module> try_path(const std::string& path) const {
    if (access(path.c_str(), R_OK) != 0) return std::nullopt;
    try {
      Module module = read_module(path);
      if (module.architecture == root().architecture) return module;
      return std::nullopt;
    } catch (const Error& error) {
      fail("its library {} cannot be loaded: {}", path, error.what());
    }
  }

  std::vector<std::string> candidates(const std::string& name, const Module& user) const {
    if (name.find('/') != std::string::npos) return {expand(name, user)};
    std::vector<std::string> paths;
    const auto search = [&](std::string_view list, std::string_view separators, const Module& owner) {
      for (std::size_t start = 0; !list.empty() && start <= list.size();) {
        const std::size_t end = std::min(list.find_first_of(separators, start), list.size());
        const std::string folder = expand(std::string(list.substr(start, end - start)), owner);
        paths.push_back(format("{}/{}", folder.empty() ? "." : folder, name));
        start = end + 1;
      }
    };
    // DT_RPATH is inherited from all the files that led here; DT_RUNPATH is not, and turns DT_RPATH off.
    for (const Module* owner = &user; owner != nullptr && !user.runpath; owner = owner->loaded_by) {
      if (owner->rpath) search(*owner->rpath, ":", *owner);
    }
    search(library_path_, ":;", root());
    if (user.runpath) search(*user.runpath, ":", user);
    if (user.skips_system_folders) return paths;
    for (auto [entry, end] = cache_.equal_range(name); entry != end; ++entry) paths.push_back(entry->second);
    search(format("/{0}:/usr/{0}:/lib:/usr/lib", library_folder_), ":", user);
    return paths;
  }

  // The folder below / that holds this architecture's C library, such as "lib64" or "lib/aarch64-linux-gnu".
  // The loader has it built in.
  std::string find_library_folder() const {
    for (auto [entry, end] = cache_.equal_range("libc.so.6"); entry != end; ++entry) {
      if (!try_path(entry->second)) continue;
      const std::string folder = folder_of(entry->second);
      return folder.substr(folder.starts_with("/usr/") ? 5 : 1);
    }
    return "lib";
  }

  std::string expand(std::string text, const Module& owner) const {
    if (text.find('$') == std::string::npos) return text;
    const auto* platform = reinterpret_cast<const char*>(getauxval(AT_PLATFORM));
    replace_token(text, "LIB", library_folder_);
    replace_token(text, "PLATFORM", platform != nullptr ? platform : "");
    replace_token(text, "ORIGIN", owner.origin);
    return text;
  }

  const std::string library_path_;
  const std::multimap<std::string, std::string> cache_ = read_library_cache();
  std::string library_folder_;
  std::deque<Module> modules_;
  std::optional<Module> loader_;
  std::set<std::string> known_names_;
  std::set<FileIdentity> known_files_;
  Dependencies found_;
};

}  // namespace

Dependencies find_dependencies(const std::string& path, const std::string& library_path) {
  return Search(path, library_path).run();
}

}  // namespace thimble::elf
