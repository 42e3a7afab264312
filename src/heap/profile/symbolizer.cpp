#include "heap/profile/symbolizer.h"

#include "base/format.h"

namespace thimble::heap {

std::vector<std::uint32_t> Symbolizer::locate(const ModuleFile* file, std::uint64_t return_address) {
  const ModuleFile none;
  if (file == nullptr) file = &none;
  Module& module = open(*file);
  // The instruction after a call may belong to the next line, or to the next function.
  const std::uint64_t address = return_address - 1 - file->bias;
  std::vector<std::uint32_t>& indices = module.named[address];
  if (!indices.empty()) return indices;
  for (Location& location : module.symbols ? module.symbols->locate(address) : std::vector<Location>(1)) {
    location.module = file->path;
    location.address = address;
    indices.push_back(static_cast<std::uint32_t>(profile_.locations.size()));
    profile_.locations.push_back(std::move(location));
  }
  return indices;
}

Symbolizer::Module& Symbolizer::open(const ModuleFile& file) {
  const auto [place, is_new] = modules_.try_emplace({file.path, file.build_id});
  Module& module = place->second;
  // Code made at run time and the kernel's own page have no file.
  if (!is_new || !file.path.starts_with('/')) return module;
  module.symbols = std::make_unique<ModuleSymbols>(root_ + file.path, file.build_id);
  if (!module.symbols->problem().empty()) {
    profile_.not_seen.push_back(format("Function names in {}, which {}.", file.path, module.symbols->problem()));
  }
  return module;
}

}  // namespace thimble::heap
