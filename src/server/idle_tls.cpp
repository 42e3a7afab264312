#include "server/idle_tls.h"

#include <algorithm>
#include <set>

#include "base/own_modules.h"

namespace thimble::server {
namespace {

using Modules = std::set<const OwnModule*>;

bool is_gnutls(const OwnModule& module) {
  return std::ranges::any_of(module.names(DT_SONAME), [](auto name) { return name.starts_with("libgnutls.so"); });
}

// Adds `module` and what it uses, directly or not, but never goes through GnuTLS to get there.
void add_with_needs(const OwnModule& module, const std::vector<OwnModule>& all, Modules& found) {
  if (!found.insert(&module).second) return;
  const std::vector<std::string_view> needs = module.names(DT_NEEDED);
  for (const OwnModule& other : all) {
    const std::vector<std::string_view> names = other.names(DT_SONAME);
    if (!is_gnutls(other) && std::ranges::find_first_of(names, needs) != names.end()) add_with_needs(other, all, found);
  }
}

}  // namespace

std::size_t release_idle_tls() {
  const std::vector<OwnModule> all = own_modules();
  const auto gnutls = std::ranges::find_if(all, is_gnutls);
  if (gnutls == all.end()) return 0;
  Modules of_gnutls;
  add_with_needs(*gnutls, all, of_gnutls);
  Modules of_others;
  for (const OwnModule& module : all) {
    if (!of_gnutls.contains(&module)) add_with_needs(module, all, of_others);
  }
  std::size_t bytes = 0;
  for (const OwnModule* module : of_gnutls) bytes += of_others.contains(module) ? 0 : module->release_code();
  return bytes;
}

}  // namespace thimble::server
