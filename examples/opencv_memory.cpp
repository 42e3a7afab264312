// What each step of an unsharp mask costs in OpenCV, which is used as it comes.
//
//   opencv_memory PICTURE [OUTPUT]
//
// Try a progressive JPEG: imread then holds far more for a moment than the picture that it returns.
#include <cstdio>
#include <exception>
#include <opencv2/imgcodecs.hpp>
#include <opencv2/imgproc.hpp>

#include "thimble/memory.h"

namespace {

bool sharpen(const char* input, const char* output) {
  const thimble::MemoryScope all;
  cv::Mat picture;
  cv::Mat grey;
  cv::Mat values;
  cv::Mat blurred;
  cv::Mat sharp;
  THIMBLE_MEASURE_MEMORY(picture = cv::imread(input));
  if (picture.empty()) return false;
  THIMBLE_MEASURE_MEMORY(cv::cvtColor(picture, grey, cv::COLOR_BGR2GRAY));
  THIMBLE_MEASURE_MEMORY(grey.convertTo(values, CV_32F));
  THIMBLE_MEASURE_MEMORY(cv::GaussianBlur(values, blurred, cv::Size(), 3));
  THIMBLE_MEASURE_MEMORY(cv::addWeighted(values, 1.5, blurred, -0.5, 0, sharp));

  const thimble::MemoryUsage usage = all.usage();
  thimble_memory_print("in all", &usage);
  if (output == nullptr) return true;
  sharp.convertTo(grey, CV_8U);
  return cv::imwrite(output, grey);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2 && argc != 3) {
    std::fprintf(stderr, "usage: %s PICTURE [OUTPUT]\n", argv[0]);
    return 2;
  }
  try {
    if (sharpen(argv[1], argv[2])) return 0;
    std::fprintf(stderr, "error: OpenCV cannot read the picture, or cannot write the result\n");
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
  }
  return 1;
}
