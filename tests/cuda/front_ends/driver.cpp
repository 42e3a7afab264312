// What the C++ library does on a GPU beyond tests/parity/driver.cpp. It prints one JSON value.
//
//   cuda_library_driver blur PICTURE            The largest difference from the CPU's result
//   cuda_library_driver objects MODEL CAMERA... Each round's scores, by camera
//   cuda_library_driver vehicles CAMERA...      The first text of each camera
#include <thimble/detector.h>
#include <thimble/experimental/image_pipeline.h>
#include <thimble/vehicles.h>

#include <algorithm>
#include <cmath>
#include <cstdio>
#include <exception>
#include <nlohmann/json.hpp>

namespace {

using Json = nlohmann::json;
using thimble::Device;

constexpr int kRounds = 5;

std::vector<float> blurred(const std::string& picture, Device device) {
  namespace graphs = thimble::experimental;
  const graphs::Image input = graphs::input_image(graphs::picture_size(picture), graphs::Colour::rgb);
  graphs::ImagePipeline pipeline(graphs::dilate(graphs::gaussian_blur(input, 5, 1), {3, 3}), {.threads = 1}, device);
  std::vector<float> values;
  pipeline.run(picture,
               [&](int /*y*/, std::span<const float> row) { values.insert(values.end(), row.begin(), row.end()); });
  return values;
}

Json blur(const std::string& picture) {
  const std::vector<float> expected = blurred(picture, Device::cpu);
  const std::vector<float> found = blurred(picture, Device::cuda);
  float difference = 0;
  for (std::size_t i = 0; i < expected.size(); ++i)
    difference = std::max(difference, std::abs(found.at(i) - expected[i]));
  return {{"values", found.size()}, {"difference", difference}};
}

Json objects(const std::string& model, thimble::Video video) {
  thimble::Detector detector(thimble::Model(model, {.threads = 1}, thimble::Precision::full, Device::cuda));
  Json rounds;
  while (rounds.size() < kRounds) {
    const std::vector<thimble::Frame> frames = video.next_of_each();
    Json round = Json::array();
    detector.detect_frames(frames, [&](std::size_t index, std::span<const thimble::Detection> detections) {
      round.push_back({{"camera", frames[index].source()}, {"scores", Json::array()}});
      for (const thimble::Detection& found : detections) round.back()["scores"].push_back(found.score);
    });
    rounds.push_back(round);
  }
  return rounds;
}

Json vehicles(std::size_t cameras, thimble::Video video) {
  thimble::PlateReader reader({}, {.threads = 1}, {}, thimble::Precision::full, Device::cuda);
  thimble::Vehicles vehicles(reader, video, {.gap_seconds = 60});
  Json texts;
  while (texts.size() < cameras) {
    const thimble::Vehicle vehicle = vehicles.next().value();
    texts.emplace(std::to_string(vehicle.source), vehicle.plate.text);
  }
  return texts;
}

Json answer_to(const std::vector<std::string>& words) {
  const auto cameras_from = [&](int first) {
    return thimble::Video::cameras({words.begin() + first, words.end()}, {.hwaccel = "none", .poll_seconds = 0.02});
  };
  if (words.at(0) == "blur") return blur(words.at(1));
  if (words[0] == "objects") return objects(words.at(1), cameras_from(2));
  return vehicles(words.size() - 1, cameras_from(1));
}

}  // namespace

int main(int argc, char** argv) {
  try {
    std::puts(answer_to({argv + 1, argv + argc}).dump().c_str());
    return 0;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "cuda_library_driver: %s\n", error.what());
    return 1;
  }
}
