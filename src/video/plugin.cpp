#include "video/plugin.h"

#include "video/builds.h"
#include "video/fallback.h"

namespace thimble::video {

const Plugin& load_plugin() {
  static const Plugin& plugin = starts_with_lean_plugin() ? both_plugins() : system_plugin();
  return plugin;
}

void require(const Outcome& outcome) {
  if (outcome.status == Status::done || outcome.status == Status::ended) return;
  if (outcome.status == Status::over_budget) throw AllowanceError(outcome);
  throw Error(outcome.cause);
}

}  // namespace thimble::video
