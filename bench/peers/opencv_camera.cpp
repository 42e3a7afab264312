// opencv_camera MODEL SOURCE FRAMES default|lean: YOLOv5 on a video or camera, with OpenCV's capture and ONNX Runtime.
// "lean" turns off ONNX Runtime's arena and memory pattern. It prints the number of candidate boxes; suppressing
// them would take no memory worth counting. bench/video_memory builds it.
#include <onnxruntime_cxx_api.h>

#include <algorithm>
#include <cstdio>
#include <opencv2/imgproc.hpp>
#include <opencv2/videoio.hpp>
#include <string>
#include <vector>

namespace {

constexpr int kSide = 640;

void letterbox(const cv::Mat& frame, float* input) {
  const double scale = static_cast<double>(kSide) / std::max(frame.cols, frame.rows);
  const cv::Size size(cvRound(frame.cols * scale), cvRound(frame.rows * scale));
  cv::Mat canvas(kSide, kSide, CV_8UC3, cv::Scalar::all(114));
  cv::resize(frame, canvas(cv::Rect({(kSide - size.width) / 2, (kSide - size.height) / 2}, size)), size);
  for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
    for (int c = 0; c < 3; ++c) input[c * kSide * kSide + pixel] = canvas.data[3 * pixel + 2 - c] / 255.0F;
  }
}

int count_candidates(const Ort::Value& output) {
  const std::vector<std::int64_t> shape = output.GetTensorTypeAndShapeInfo().GetShape();
  int count = 0;
  for (std::int64_t index = 0; index < shape[1]; ++index) {
    const float* row = output.GetTensorData<float>() + index * shape[2];
    if (row[4] * *std::max_element(row + 5, row + shape[2]) > 0.25F) ++count;
  }
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 5) return 2;
  Ort::Env environment(ORT_LOGGING_LEVEL_ERROR, "opencv_camera");
  Ort::SessionOptions options;
  options.SetIntraOpNumThreads(2);
  if (std::string(argv[4]) == "lean") options.DisableCpuMemArena().DisableMemPattern();
  Ort::Session session(environment, argv[1], options);
  const std::string names[] = {session.GetInputNames()[0], session.GetOutputNames()[0]};
  const char* input_name = names[0].c_str();
  const char* output_name = names[1].c_str();
  const std::int64_t shape[] = {1, 3, kSide, kSide};
  Ort::Value input = Ort::Value::CreateTensor<float>(Ort::AllocatorWithDefaultOptions(), shape, 4);

  cv::VideoCapture capture(argv[2], cv::CAP_FFMPEG);
  cv::Mat frame;
  for (int left = std::stoi(argv[3]); left > 0; --left) {
    if (!capture.read(frame)) return 1;
    letterbox(frame, input.GetTensorMutableData<float>());
    const std::vector<Ort::Value> outputs =
        session.Run(Ort::RunOptions{nullptr}, &input_name, &input, 1, &output_name, 1);
    std::printf("%d\n", count_candidates(outputs[0]));
  }
  return 0;
}
