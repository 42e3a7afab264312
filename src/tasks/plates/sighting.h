// A plate in one picture.
#pragma once

#include <string>

#include "vision/box.h"

namespace thimble::tasks {

struct PlateText {
  std::string text;  // Empty if the plate is unread.
  // The probability that the reader gives to just this text. O and 0 count as one character, since many plates do not
  // tell them apart.
  float confidence = 0;
  bool looks_like_registration = false;  // Whatever the pattern.
};

struct Sighting {
  vision::Box box;
  float score = 0;
  PlateText reading;
};

}  // namespace thimble::tasks
