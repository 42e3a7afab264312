// Fills a profile's list of locations. Each file is opened once, and each address named once, for all processes.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <unordered_map>
#include <utility>
#include <vector>

#include "heap/profile/module_symbols.h"
#include "heap/profile/profile.h"
#include "heap/profile/record_reader.h"

namespace thimble::heap {

class Symbolizer {
 public:
  // `root` goes before every path: for a process that has a root folder of its own.
  explicit Symbolizer(Profile& profile, std::string root = {}) : profile_(profile), root_(std::move(root)) {}

  // As RecordSource::locate.
  std::vector<std::uint32_t> locate(const ModuleFile* module, std::uint64_t return_address);

 private:
  struct Module {
    std::unique_ptr<ModuleSymbols> symbols;
    std::unordered_map<std::uint64_t, std::vector<std::uint32_t>> named;
  };

  Module& open(const ModuleFile& file);

  Profile& profile_;
  std::string root_;
  std::map<std::pair<std::string, std::string>, Module> modules_;  // By path and build id.
};

}  // namespace thimble::heap
