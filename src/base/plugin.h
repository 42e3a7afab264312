// Loads thimble's own plug-ins, which hold what only some runs need and would cost every other run its memory.
//
// A plug-in exports one name: a struct whose first member is `const char* version`. What follows it is private, and
// changes, so the version must be the program's. The program and a plug-in each have a C++ runtime of their own, so no
// exception may pass from one into the other.
#pragma once

#include <string_view>

namespace thimble {

struct PluginFile {
  std::string_view name;     // In the folder of helpers.
  const char* entry;         // The name that it exports.
  std::string_view subject;  // What it brings, as in "cannot load FFmpeg".
  std::string_view advice;   // For when it is missing.
};

// The exported struct. The plug-in stays loaded. Throws if it or a library that it needs is missing.
const void* load_plugin_entry(const PluginFile& file);

}  // namespace thimble
