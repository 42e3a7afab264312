#include "base/installation.h"

#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/error.h"

namespace thimble {
namespace {

struct OwnFile {
  std::string path;
  int most_levels_below_prefix;
};

OwnFile own_file() {
  constexpr int kDeepestProgram = 2;  // libexec/thimble
  constexpr int kDeepestLibrary = 4;  // lib/python3.11/site-packages/thimble
  Dl_info ignored{};
  void* found = nullptr;
  dladdr1(reinterpret_cast<void*>(&own_file), &ignored, &found, RTLD_DL_LINKMAP);
  const auto* object = static_cast<const link_map*>(found);
  char path[PATH_MAX];
  if (object != nullptr && *object->l_name != '\0') {
    if (realpath(object->l_name, path) == nullptr) fail_with_errno("find", object->l_name);
    return {path, kDeepestLibrary};
  }
  // Unlike realpath(), this still names the folder after an upgrade has replaced the program.
  const ssize_t length = readlink("/proc/self/exe", path, sizeof path);
  if (length < 0) fail_with_errno("find", "thimble's own folder");
  return {{path, static_cast<std::size_t>(length)}, kDeepestProgram};
}

bool exists(const std::string& path) { return access(path.c_str(), F_OK) == 0; }

}  // namespace

std::string installed_file(std::string_view folder, std::string_view name, std::string_view advice) {
  const OwnFile own = own_file();
  std::string_view prefix = own.path;
  for (int level = 0; level <= own.most_levels_below_prefix && !prefix.empty(); ++level) {
    prefix = prefix.substr(0, prefix.rfind('/'));
    std::string path = format("{}/{}/{}", prefix, folder, name);
    if (exists(path)) return path;
    // This is our prefix. One further up is another installation's, or anybody's.
    if (exists(format("{}/{}", prefix, folder))) break;
  }
  fail("{} is missing; it belongs in {}, under the same prefix as {}{}{}", name, folder, own.path,
       advice.empty() ? "" : "\n  ", advice);
}

}  // namespace thimble
