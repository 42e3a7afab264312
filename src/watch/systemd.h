// Tells systemd how the service is, by the protocol of sd_notify(3). Outside systemd it does nothing.
#pragma once

#include <string_view>

namespace thimble::watch {

// As in "READY=1" or "WATCHDOG=1". It never waits or fails.
void notify_systemd(std::string_view state);

}  // namespace thimble::watch
