// A frame allocates nothing, on any thread. This program's own malloc and mmap count the calls.
#include <gtest/gtest.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>

#include "base/function_ref.h"
#include "support/corpus.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"
#include "thimble/detector.h"

namespace {
std::atomic<int> allocations{0};
}

#pragma GCC visibility push(default)
extern "C" {
void* __libc_malloc(size_t);
void* __libc_calloc(size_t, size_t);
void* __libc_realloc(void*, size_t);
void* __libc_memalign(size_t, size_t);

void* malloc(size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(size_t count, size_t size) noexcept { return ++allocations, __libc_calloc(count, size); }
void* realloc(void* old, size_t size) noexcept { return ++allocations, __libc_realloc(old, size); }
void* aligned_alloc(size_t alignment, size_t size) noexcept { return ++allocations, __libc_memalign(alignment, size); }

int posix_memalign(void** out, size_t alignment, size_t size) noexcept {
  *out = aligned_alloc(alignment, size);
  return *out != nullptr ? 0 : ENOMEM;
}

void* mmap(void* address, size_t size, int protection, int flags, int file, off_t offset) noexcept {
  ++allocations;
  return reinterpret_cast<void*>(syscall(SYS_mmap, address, size, protection, flags, file, offset));
}
}
#pragma GCC visibility pop

namespace thimble {
namespace {

int allocations_of(FunctionRef<void()> work) {
  const int before = allocations;
  work();
  return allocations - before;
}

// The later frames have other sizes, formats and numbers of objects than the first.
void expect_quiet_frames(const std::string& model, const testing::YoloScene& scene, float confidence) {
  std::optional<Detector> detector;
  EXPECT_GT(allocations_of([&] { detector.emplace(model, DetectorOptions{confidence}, Resources{.threads = 2}); }), 0);
  const std::vector<std::uint8_t> black(1920 * 1080 * 4);
  detector->detect({black.data(), 16, 16});
  std::size_t found = 0;
  const auto frames = [&] {
    found = detector->detect(scene.view()).size();
    detector->detect({black.data(), 1920, 1080, 0, PixelFormat::bgra});
    detector->detect({black.data(), 1, 700, 0, PixelFormat::grey});
  };
  EXPECT_EQ(allocations_of(frames), 0);
  EXPECT_GT(found, 0U);
}

TEST(Allocation, NoneInAFrameOfAnyFamily) {
  const testing::TemporaryFolder folder;
  for (const testing::YoloFamily family : testing::kYoloFamilies) {
    SCOPED_TRACE(static_cast<int>(family));
    testing::write_onnx(testing::make_yolo_model({family}), folder.path("model.onnx"));
    expect_quiet_frames(folder.path("model.onnx"), testing::make_yolo_scene({family}), 0.25F);
  }
}

TEST(Allocation, NoneInAFrameOfARealDetectorThatKeepsEveryCandidate) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  for (const std::string name : {"yolov5n", "yolov5n-int8-qdq", "yolov8n", "yolox-nano"}) {
    SCOPED_TRACE(name);
    expect_quiet_frames(testing::corpus_path("models/" + name + ".onnx"), testing::make_yolo_scene({}), 0);
  }
}

TEST(Allocation, NoneInASecondRunFromTensorToTensor) {
  THIMBLE_SKIP_WITHOUT_CORPUS();
  for (const std::string name : {"yolov5n-fp16", "yolov8n", "squeezenet1.1-fp16", "plate-reader-cct-xs"}) {
    Model model(testing::corpus_path("models/" + name + ".onnx"), {.threads = 2});
    InputInfo input = model.inputs().at(0);
    input.shape[0] = 1;
    const std::vector<float> zeros(input.shape[1] * input.shape[2] * input.shape[3]);
    const TensorView view{input.type, input.shape, zeros.data()};
    const auto run = [&] { model.run({&view, 1}); };
    EXPECT_GT(allocations_of(run), 0) << name;
    EXPECT_EQ(allocations_of(run), 0) << name;
  }
}

}  // namespace
}  // namespace thimble
