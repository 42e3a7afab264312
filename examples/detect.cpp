// Prints the objects in some pictures, with thimble held to 12 MiB.
#include <thimble/detector.h>

#include <cstdio>

int main(int argc, char** argv) {
  if (argc < 3) {
    std::fprintf(stderr, "usage: %s MODEL PICTURE...\n", argv[0]);
    return 2;
  }
  try {
    thimble::Detector detector(argv[1], {.confidence = 0.4F}, {.budget_bytes = 12 << 20});
    for (int i = 2; i < argc; ++i) {
      for (const thimble::Detection& found : detector.detect_file(argv[i])) {
        std::printf("%s: %s %.2f at (%.0f, %.0f) to (%.0f, %.0f)\n", argv[i], detector.label(found.class_index).c_str(),
                    found.score, found.x1, found.y1, found.x2, found.y2);
      }
    }
  } catch (const thimble::Error& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    return 1;
  }
}
