// Fills a profile's list of locations. Each file is opened once, and each address named once, for all processes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <tuple>
#include <unordered_map>
#include <utility>
#include <vector>

#include "heap/profile/module_symbols.h"
#include "heap/profile/profile.h"
#include "heap/profile/record_reader.h"

namespace thimble::heap {

// The files that have been opened. They can serve one profile after another.
class SymbolFiles {
 public:
  explicit SymbolFiles(SymbolSearch search = {}) : search_(std::move(search)) {}

  ModuleSymbols& open(const ModuleFile& file);

 private:
  SymbolSearch search_;
  std::map<std::pair<std::string, std::string>, ModuleSymbols> modules_;  // By path and build id.
};

class Symbolizer {
 public:
  Symbolizer(Profile& profile, SymbolFiles& files) : profile_(profile), files_(files) {}

  // As RecordSource::locate.
  std::vector<std::uint32_t> locate(const CodePlace& place);

 private:
  struct Module {
    ModuleSymbols* symbols = nullptr;
    std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> named;
    bool is_noted = false;
  };

  Module& open(const ModuleFile& file);
  std::uint32_t add(Location location);

  Profile& profile_;
  SymbolFiles& files_;
  std::map<std::pair<std::string, std::string>, Module> modules_;  // By path and build id.
  std::map<std::tuple<std::string, std::string, std::uint32_t>, std::uint32_t> script_lines_;
};

// For a profile from another machine. A place keeps its names unless `files` know as much or more.
void name_again(Profile& profile, SymbolFiles& files);

}  // namespace thimble::heap
