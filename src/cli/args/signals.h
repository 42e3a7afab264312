// How a program ends on a signal: with a message, and with no file half written.
#pragma once

#include <atomic>

namespace thimble::cli {

// run_main() calls this. SIGINT, SIGTERM and SIGHUP then end the program at once, and a closed pipe or a limit on file
// sizes makes the write fail. Signals that the parent ignores stay ignored, and children inherit none of this.
void handle_signals();

// From now on the first SIGINT or SIGTERM only sets this flag, so that the caller can finish its output. So does any
// SIGHUP, unless the program runs under nohup.
const std::atomic<bool>& defer_interruptions();

// 128 plus the signal that set the flag.
int interrupted_status();

// If `status` is that one, ends by the signal itself, which is how a shell knows to leave its loop.
void end_if_interrupted(int status);

}  // namespace thimble::cli
