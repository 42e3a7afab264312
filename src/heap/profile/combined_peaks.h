// A total that processes shared would cost every call a turn at one lock, so their timelines are added up afterwards.
// Each interval counts with its highest figure: two peaks in the same interval are taken to have met.
#pragma once

#include "heap/profile/profile.h"

namespace thimble::heap {

// Raises `profile.combined` to what the processes' own figures show.
void combine_peaks(Profile& profile);

}  // namespace thimble::heap
