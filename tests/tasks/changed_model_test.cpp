// A model's file is written to, cut short, moved or deleted while a task uses it.
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <fstream>
#include <thread>

#include "base/byte_size.h"
#include "base/pages.h"
#include "model/packed_model.h"
#include "support/errors.h"
#include "support/onnx_writer.h"
#include "support/temporary_folder.h"
#include "support/test_graph.h"
#include "tasks/tensors.h"

namespace thimble::tasks {
namespace {

using namespace thimble::testing;
namespace fs = std::filesystem;

constexpr std::int64_t kChannels = 256;
constexpr int kLayers = 8;  // Of 256 KiB each.
constexpr char kChanged[] = "changed while it was in use";

graph::Graph make_layers(std::uint64_t seed) {
  Dice dice(seed);
  TestGraph test;
  const graph::TensorId input = test.input({1, kChannels, 4, 4});
  graph::TensorId last = input;
  for (int i = 0; i < kLayers; ++i) {
    last = test.node("Conv", {last, test.constant(dice.tensor({kChannels, kChannels, 1, 1}, 0.1F)),
                              test.constant(dice.tensor({kChannels}))});
  }
  test.output(last);
  test.graph.tensor(input).shape[2] = graph::Shape::kUnknown;
  return test.graph;
}

enum class Storage { onnx, mapped, streamed };

class ChangedModel : public ::testing::TestWithParam<Storage> {
 protected:
  ChangedModel() {
    for (const auto& [file, seed] : {std::pair(path, 1), std::pair(other, 2)}) {
      if (GetParam() == Storage::onnx) {
        write_onnx(make_layers(seed), file);
      } else {
        model::write_packed_model(make_layers(seed), file);
      }
      fs::last_write_time(file, long_ago);
    }
    const Settings settings{.budget_bytes = GetParam() == Storage::streamed ? kMiB : 0, .threads = 2};
    task.emplace(Context(settings), model::load_network(path));
    first = answer(4);
    EXPECT_EQ(task->session().option().dials.streams, GetParam() == Storage::streamed);
  }

  Floats answer(std::int64_t height) {
    const ops::Value value = Dice(3).tensor({1, kChannels, height, 4});
    const TensorView input{DataType::float32, {value.shape.begin(), value.shape.end()}, value.bytes.data()};
    const auto* values = static_cast<const float*>(task->run({&input, 1})[0].data);
    return {values, values + kChannels * height * 4};
  }

  // The weights of an ONNX file are private copies, so it is missed only when a new size reads it again.
  void expect_it_to_notice() {
    if (GetParam() == Storage::onnx) {
      EXPECT_EQ(answer(4), first);
    } else {
      EXPECT_ERROR(answer(4), kChanged);
    }
    EXPECT_ERROR(answer(5), kChanged);
  }

  void overwrite() const { std::ofstream(path, std::ios::binary) << read_file(other); }

  const TemporaryFolder folder;
  const std::string path = folder.path("live");
  const std::string other = folder.path("other");
  const fs::file_time_type long_ago = fs::file_time_type::clock::now() - std::chrono::hours(1);
  std::optional<TensorTask> task;
  Floats first;
};

TEST_P(ChangedModel, AnotherCopiedOverItIsNoticed) {
  overwrite();
  expect_it_to_notice();
}

TEST_P(ChangedModel, EvenWithTheSameSizeAndTime) {
  ASSERT_EQ(fs::file_size(path), fs::file_size(other));
  // Older kernels stamp files with a clock that ticks every few milliseconds.
  std::this_thread::sleep_for(std::chrono::milliseconds(20));
  overwrite();
  fs::last_write_time(path, long_ago);
  expect_it_to_notice();
}

TEST_P(ChangedModel, CutShortItRaisesNoSignal) {
  fs::resize_file(path, 0);
  expect_it_to_notice();
}

TEST_P(ChangedModel, MovingAnotherIntoItsPlaceChangesNothing) {
  const Floats taller = answer(5);
  fs::permissions(path, fs::perms::owner_read);
  fs::rename(other, path);
  EXPECT_EQ(answer(4), first);
  EXPECT_EQ(answer(5), taller);
  EXPECT_EQ(answer(6).size(), 6U * 4 * kChannels);
}

INSTANTIATE_TEST_SUITE_P(Each, ChangedModel, ::testing::Values(Storage::onnx, Storage::mapped, Storage::streamed));

using MappedModel = ChangedModel;

TEST_P(MappedModel, AFaultInAnotherMappingStillEndsTheProgram) {
  ::testing::GTEST_FLAG(death_test_style) = "threadsafe";
  const Pages mapping(InputFile(other), 0, 1);
  fs::resize_file(other, 0);
  // A sanitizer's handler, if that came first, ends it in its own way.
  EXPECT_DEATH(static_cast<void>(*mapping.as<volatile char>()), "");
  EXPECT_DEATH(raise(SIGBUS), "");
}

INSTANTIATE_TEST_SUITE_P(Each, MappedModel, ::testing::Values(Storage::mapped));

}  // namespace
}  // namespace thimble::tasks
