// Prints the plates in a picture, and with a model its objects.
#include <thimble/detector.h>
#include <thimble/memory.h>
#include <thimble/plate_reader.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  try {
    const thimble::MemoryScope scope;
    thimble::PlateReader reader({.confidence = 0.4F}, {.budget_bytes = 16 << 20});
    for (const thimble::Plate& plate : reader.read_file(argv[1])) std::puts(plate.text.c_str());
    if (argc > 2) {
      thimble::Detector detector(argv[2], {.confidence = 0.4F}, {.budget_bytes = 16 << 20});
      for (const thimble::Detection& found : detector.detect_file(argv[1]))
        std::puts(detector.label(found.class_index).c_str());
    }
    return scope.usage().within(16 << 20) ? 0 : 3;
  } catch (const thimble::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
