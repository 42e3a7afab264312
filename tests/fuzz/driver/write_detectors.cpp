// Writes a small detector of each family into the folder named, as seeds.
#include "base/format.h"
#include "support/onnx_writer.h"
#include "support/yolo_model.h"

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  using namespace thimble::testing;
  if (argc != 2) return 2;
  for (const YoloFamily family : kYoloFamilies) {
    write_onnx(make_yolo_model({.family = family, .width = 64, .height = 64}),
               thimble::format("{}/detector-{}", argv[1], static_cast<int>(family)));
  }
}
