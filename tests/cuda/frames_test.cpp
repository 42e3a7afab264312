// The C interface. Its samples and its boxes must be the CPU's exactly.
#include <climits>

#include "cuda/fixture.h"
#include "cuda/frames/launcher.h"
#include "cuda/generated.h"
#include "inspect/read_candidates.h"
#include "support/pixels.h"
#include "video/frame_rows.h"

namespace thimble::testing {
namespace {

constexpr int kYolov5Predictions = 25200;

class CudaFrames : public DeviceTest {
 protected:
  void queue(const std::function<void()>& work) {
    if (!records) return work();
    recording = device.record(work);
    ASSERT_TRUE(recording);
    device.replay(*recording);
  }

  std::unique_ptr<cuda::Recording> recording;

  void expect_input(const thimble_cuda_picture& picture, RowSource& rows, Dice& dice) {
    const vision::Size target{static_cast<int>(dice.between(1, 70)), static_cast<int>(dice.between(1, 70))};
    const auto fit = static_cast<int>(dice.between(0, 2));
    thimble_cuda_letterbox letterbox;
    ASSERT_STREQ(thimble_cuda_fit_letterbox(picture.width, picture.height, target.width, target.height,
                                            static_cast<thimble_cuda_fit>(fit), &letterbox),
                 nullptr);
    const int pixels = target.width * target.height;
    const OnDevice<float> tensor(device, 3 * pixels);
    const thimble_cuda_input input{tensor.data(), dice.one_in(2), dice.one_in(2), {1, 2, 0.5F}, {0, -3, 7}, 114};
    queue([&] { EXPECT_STREQ(thimble_cuda_preprocess(&picture, &letterbox, &input, device.stream()), nullptr); });

    vision::LetterboxRows resized;
    resized.start(rows, vision::letterbox({picture.width, picture.height}, target, static_cast<vision::Fit>(fit)));
    const Bytes samples = all_rows(resized);
    Floats expected(samples.size());
    for (int i = 0; i < 3 * pixels; ++i) {
      const int c = input.is_bgr ? 2 - i % 3 : i % 3;
      expected[input.is_interleaved ? i / 3 * 3 + c : c * pixels + i / 3] =
          samples[i] * input.scale[c] + input.offset[c];
    }
    ASSERT_EQ(tensor.fetch(), expected);
  }

  // Returns how many boxes there are.
  std::size_t expect_boxes(thimble_cuda_head head, const Floats& output, const std::vector<int>& classes = {}) {
    Bytes wanted(head.classes);
    for (const int index : classes) wanted[index] = 1;
    const OnDevice<std::uint8_t> wanted_on_device(device, wanted);
    if (!classes.empty()) head.wanted_classes = wanted_on_device.data();
    std::size_t bytes = 0;
    EXPECT_STREQ(thimble_cuda_workspace_bytes(&head, &bytes), nullptr);
    const OnDevice<char> workspace(device, bytes + 1);
    const OnDevice<thimble_cuda_box> boxes(device, head.max_detections);
    const OnDevice<std::int32_t> count(device, 1);
    const OnDevice<float> values(device, output);
    thimble_cuda_letterbox letterbox;
    thimble_cuda_fit_letterbox(1280, 723, 640, 640, THIMBLE_CUDA_CENTRE, &letterbox);
    // Allocating or waiting would spoil a recording.
    queue([&] {
      EXPECT_STREQ(thimble_cuda_postprocess(&head, values.data(), &letterbox, workspace.data() + 1, bytes, boxes.data(),
                                            count.data(), device.stream()),
                   nullptr);
    });
    Floats found;
    for (const thimble_cuda_box& b : boxes.fetch(count.fetch()[0]))
      found.insert(found.end(), {b.x1, b.y1, b.x2, b.y2, b.score, static_cast<float>(b.class_index)});
    EXPECT_EQ(found, on_cpu(head, output, classes));
    return found.size() / 6;
  }

  static Floats on_cpu(const thimble_cuda_head& head, const Floats& output, const std::vector<int>& classes) {
    const bool has_rows = head.layout == THIMBLE_CUDA_YOLOV5;
    const int fields = head.classes + (has_rows ? 5 : 4);
    vision::CandidateList candidates(vision::CandidateList::kUsualCapacity);
    const inspect::Fields table{0, fields, has_rows ? 1 : head.predictions, 0, fields};
    const ops::TensorRef tensor{
        DataType::float32, {std::int64_t{head.predictions} * fields}, const_cast<float*>(output.data())};
    inspect::read_candidates(
        {table.part(0, 4), table.part(4, has_rows ? 1 : 0), table.part(fields - head.classes, head.classes)},
        [&](graph::TensorId) { return tensor; }, {head.confidence, head.multi_label != 0, classes}, candidates);
    const vision::Letterbox box = vision::letterbox({1280, 723}, {640, 640}, vision::Fit::centre);
    Floats kept;
    const auto most = static_cast<std::size_t>(head.max_detections);
    const vision::NmsOptions options{head.iou, most, head.across_classes != 0};
    for (const vision::Candidate& c : vision::suppress(candidates, options)) {
      kept.insert(kept.end(), {box.source_x(c.x1), box.source_y(c.y1), box.source_x(c.x2), box.source_y(c.y2), c.score,
                               static_cast<float>(c.class_index)});
    }
    return kept;
  }

  // Scores are from a quarter to 1 in coarse steps, so that there are many ties.
  static Floats random_output(const thimble_cuda_head& head, Dice& dice, float least_side = 20) {
    const bool has_rows = head.layout == THIMBLE_CUDA_YOLOV5;
    const int fields = head.classes + (has_rows ? 5 : 4);
    Floats output(head.predictions * fields);
    for (int i = 0; i < std::ssize(output); ++i) {
      const int field = has_rows ? i % fields : i / head.predictions;
      output[i] = field < 2   ? dice.real(0, 640)
                  : field < 4 ? dice.real(least_side, 1.5F * least_side)
                              : static_cast<float>(dice.between(8, 32)) / 32;
    }
    return output;
  }

  bool records = false;
};

TEST_F(CudaFrames, DividesExactly) {
  for (const int size : {1, 2, 3, 7, 255, 641, 65537, (1 << 30) + 1, INT_MAX}) {
    for (const int index : {0, 1, size - 1, size, INT_MAX / size * size - 1, INT_MAX / size * size, INT_MAX}) {
      int quotient = index;
      EXPECT_EQ(cuda::Extent(size).take(quotient), index % size);
      EXPECT_EQ(quotient, index / size);
    }
  }
}

TEST_F(CudaFrames, PreprocessesPitchedRgbBgrAndNv12) {
  for (int seed = 0; seed < 90; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    records = seed % 10 == 9;
    const vision::Size size{static_cast<int>(dice.between(1, 150)), static_cast<int>(dice.between(1, 100))};
    const auto format = static_cast<thimble_cuda_format>(seed % 3);
    RandomFrame frame(size,
                      format == THIMBLE_CUDA_NV12 ? RandomFrame::Layout::nv12 : RandomFrame::Layout::bottom_up_bgr);
    const OnDevice<std::uint8_t> bytes(device, frame.bytes);
    const std::ptrdiff_t pitch = std::abs(frame.channels[0].stride_bytes);
    thimble_cuda_picture picture{format, size.width, size.height, bytes.data(), static_cast<std::size_t>(pitch)};
    if (format != THIMBLE_CUDA_NV12) {
      vision::ViewRows rows({frame.bytes.data(), size.width, size.height, pitch,
                             format == THIMBLE_CUDA_RGB ? PixelFormat::rgb : PixelFormat::bgr});
      expect_input(picture, rows, dice);
      continue;
    }
    picture.is_full_range = frame.is_full_range = dice.one_in(2);
    if (dice.one_in(2)) {
      picture.matrix = THIMBLE_CUDA_BT709;
      frame.colours = video::Colours::bt709;
    }
    if (dice.one_in(2)) {
      picture.chroma = bytes.data() + 1;
      picture.chroma_pitch_bytes = pitch - 3;
      for (const int c : {1, 2}) frame.channels[c] = {frame.bytes.data() + c, pitch - 3, 2};
    }
    video::FrameRows rows(frame);
    expect_input(picture, rows, dice);
  }
}

TEST_F(CudaFrames, SuppressesNoCandidateAndOne) {
  const thimble_cuda_head head{THIMBLE_CUDA_YOLOV5, kYolov5Predictions, 2, 0.25F, 0.45F, 300};
  Floats output(kYolov5Predictions * 7);
  EXPECT_EQ(expect_boxes(head, output), 0);
  std::ranges::copy(Floats{300, 300, 50, 60, 0.9F, 0.1F, 0.8F}, output.end() - 7);
  records = true;
  EXPECT_EQ(expect_boxes(head, output), 1);
}

// The boxes are large, so few survive, and every tile is gone through.
TEST_F(CudaFrames, SuppressesAll25200Candidates) {
  const thimble_cuda_head head{THIMBLE_CUDA_YOLOV5, kYolov5Predictions, 3, 0, 0.3F, 1000};
  Dice dice(1);
  const std::size_t kept = expect_boxes(head, random_output(head, dice, 100));
  EXPECT_GT(kept, 100);
  EXPECT_LT(kept, 1000);
  std::size_t bytes = 0;
  ASSERT_STREQ(thimble_cuda_workspace_bytes(&head, &bytes), nullptr);
  EXPECT_LT(bytes, 4 << 20);  // A bit for each pair would take 79 MB.
}

TEST_F(CudaFrames, SuppressesAsTheCpuDoesUnderEveryOption) {
  std::size_t kept = 0;
  for (int seed = 0; seed < 24; ++seed) {
    SCOPED_TRACE(seed);
    Dice dice(seed);
    const thimble_cuda_head head{dice.pick({THIMBLE_CUDA_YOLOV5, THIMBLE_CUDA_YOLOV8}),
                                 seed < 2 ? 2048 + seed : dice.pick({1, 63, 64, 65, 400}),
                                 seed < 2 ? 1 : dice.pick({1, 2, 7}),
                                 seed < 2 ? 0 : dice.pick({0.0F, 0.25F, 0.5F}),
                                 dice.pick({0.0F, 0.45F, 1.0F}),
                                 seed < 2 ? 5000 : dice.pick({1, 20, 300}),
                                 dice.one_in(2),
                                 dice.one_in(2)};
    records = seed % 2 == 1;
    Floats output = random_output(head, dice, 80);
    for (const float odd : {NAN, INFINITY, -INFINITY, 0.0F}) {
      if (seed >= 2) output[dice.between(0, std::ssize(output) - 1)] = odd;
    }
    // As scores, these would be refused by the CPU.
    for (const float odd : {-50.0F, 3e38F}) {
      const int box = dice.between(0, head.predictions - 1);
      const int field = dice.between(0, 3);
      const bool has_rows = head.layout == THIMBLE_CUDA_YOLOV5;
      if (seed >= 2) output[has_rows ? box * (head.classes + 5) + field : field * head.predictions + box] = odd;
    }
    kept += expect_boxes(head, output, dice.one_in(3) ? std::vector{head.classes - 1} : std::vector<int>());
  }
  EXPECT_GT(kept, 500);
}

TEST_F(CudaFrames, NamesWhatIsWrongWithItsArguments) {
  const auto says = [](const char* fault, std::string_view part) {
    return fault != nullptr && std::string_view(fault).find(part) != std::string_view::npos;
  };
  thimble_cuda_letterbox box;
  EXPECT_TRUE(says(thimble_cuda_fit_letterbox(0, 8, 8, 8, THIMBLE_CUDA_CENTRE, &box), "from 1 to"));
  ASSERT_STREQ(thimble_cuda_fit_letterbox(9, 8, 8, 8, THIMBLE_CUDA_CENTRE, &box), nullptr);
  const OnDevice<float> memory(device, 1024);
  const thimble_cuda_input input{memory.data()};
  const auto preprocess = [&](const thimble_cuda_picture& picture) {
    return thimble_cuda_preprocess(&picture, &box, &input, nullptr);
  };
  EXPECT_TRUE(says(preprocess({THIMBLE_CUDA_RGB, 9, 8, nullptr, 27}), "NULL"));
  EXPECT_TRUE(says(preprocess({THIMBLE_CUDA_RGB, 9, 8, memory.data(), 26}), "pitch"));
  EXPECT_TRUE(says(preprocess({THIMBLE_CUDA_NV12, 9, 8, memory.data(), 9}), "chroma"));
  EXPECT_TRUE(says(preprocess({THIMBLE_CUDA_RGB, 8, 8, memory.data(), 27}), "another size"));

  const OnDevice<thimble_cuda_box> boxes(device, 1);
  const OnDevice<std::int32_t> count(device, 1);
  const auto postprocess = [&](const thimble_cuda_head& head) {
    return thimble_cuda_postprocess(&head, memory.data(), &box, memory.data(), 16, boxes.data(), count.data(), nullptr);
  };
  EXPECT_TRUE(says(postprocess({THIMBLE_CUDA_YOLOV5, 0, 1, 0.25F, 0.45F, 1}), "one prediction"));
  EXPECT_TRUE(says(postprocess({THIMBLE_CUDA_YOLOV5, 1, 1, NAN, 0.45F, 1}), "confidence"));
  EXPECT_TRUE(says(postprocess({THIMBLE_CUDA_YOLOV5, 1, 1, 0.25F, 0.45F, 0}), "max_detections"));
  EXPECT_TRUE(says(postprocess({THIMBLE_CUDA_YOLOV5, INT_MAX, INT_MAX, 0.25F, 0.45F, 1, 0, 1}), "2^28"));
  EXPECT_TRUE(says(postprocess({THIMBLE_CUDA_YOLOV5, 1, 1, 0.25F, 0.45F, 1}), "workspace"));
}

}  // namespace
}  // namespace thimble::testing
