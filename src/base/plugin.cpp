#include "base/plugin.h"

#include <dlfcn.h>

#include <string>

#include "base/error.h"
#include "base/installation.h"

namespace thimble {

const void* load_plugin_entry(const PluginFile& file) {
  const std::string path = installed_file(kHelperFolder, file.name, file.advice);
  void* library = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  const void* entry = library != nullptr ? dlsym(library, file.entry) : nullptr;
  if (entry == nullptr) fail("cannot load {}: {}", file.subject, dlerror());
  const std::string_view version = *static_cast<const char* const*>(entry);
  if (version != THIMBLE_VERSION) fail("{} belongs to thimble {}, and this is {}", path, version, THIMBLE_VERSION);
  return entry;
}

}  // namespace thimble
