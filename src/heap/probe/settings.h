// How `mem run` and the probe talk: through the environment on the way in, and a folder of files on the way out.
#pragma once

namespace thimble::heap {

// "<1 for stacks, or 0>,<overhead bytes>,<folder>"
inline constexpr char kSettingsVariable[] = "THIMBLE_PROBE";

// Files are named "<pid>-<CLOCK_MONOTONIC ns><ending>".
inline constexpr char kRecordEnding[] = ".heap";
// A symbolic link to a program that the process went on to run. If no later record has its pid, it was not measured.
inline constexpr char kLaunchEnding[] = ".launch";

}  // namespace thimble::heap
