// What the tasks on pictures share: padding, claims for decoding, and one ledger for two networks.
#include "tasks/picture_task.h"

#include <gtest/gtest.h>

#include "plan/planner.h"
#include "support/encode_picture.h"
#include "support/errors.h"
#include "support/strided_graph.h"
#include "support/yolo_model.h"
#include "tasks/crew.h"

namespace thimble::tasks {
namespace {

using namespace thimble::testing;

class RawTask final : public PictureTask {
 public:
  RawTask(const Context& context, const model::NetworkPtr& network, inspect::PictureModel model)
      : PictureTask(context, network, model) {
    PictureTask::compile(input_size(), std::move(model.specialised));
  }

  ops::Value result_of(const PixelView& picture) {
    prepare(picture);
    run(picture);
    const graph::Shape shape = session().executable().output(0).shape;
    return floats(shape, {output(0), output(0) + shape.element_count()});
  }
};

// The output for a 64 x 192 input, with `picture` fitted into it.
ops::Value run_picture(const PixelView& picture, plan::Dials dials, int threads) {
  const model::NetworkPtr network = model::make_network("test", make_strided_graph());
  const Context context({.threads = threads});
  context.ledger().close_with(*network, dials);
  RawTask task(context, network,
               inspect::inspect_picture_model(network->graph, {.input_size = vision::Size{64, 192}}, 0));
  const std::vector<std::uint8_t> other(64 * 3, 9);  // A first picture, with other padding.
  task.result_of({other.data(), 64, 1});
  return task.result_of(picture);
}

TEST(Padding, CopyingItsRowsChangesNothing) {
  constexpr int kRowBytes = 64 * 3;
  Dice dice(5);
  for (const int height : {1, 37, 120, 188}) {
    std::vector<std::uint8_t> padded(192 * kRowBytes, 114);
    std::uint8_t* first = padded.data() + (192 - height) / 2 * kRowBytes;
    for (int i = 0; i < height * kRowBytes; ++i) first[i] = static_cast<std::uint8_t>(dice.between(0, 255));
    const PixelView picture{first, 64, height};

    const ops::Value computed = run_picture({padded.data(), 64, 192}, {plan::kBandLevels, 0}, 1);
    const ops::Value with_winograd = run_picture(picture, {plan::kBandLevels, 100}, 1);
    EXPECT_NE(with_winograd.bytes, computed.bytes);
    EXPECT_LT(relative_error(with_winograd, computed), 1e-4);
    for (const int level : {0, 4, 7}) {
      EXPECT_TRUE(run_picture(picture, {level, 0}, 2).bytes == computed.bytes) << height << " rows, level " << level;
      EXPECT_TRUE(run_picture(picture, {level, 100}, 2).bytes == with_winograd.bytes)
          << height << " rows, level " << level;
    }
  }
}

std::size_t needed_by(FunctionRef<void()> work) {
  try {
    work();
  } catch (const BudgetError& error) {
    return error.needed_bytes();
  }
  return 0;
}

TEST(Decoding, ACostlyPictureIsRefusedAloneAndItsBudgetWorks) {
  const model::NetworkPtr network = model::make_network("test", make_yolo_model({}));
  const YoloScene scene = make_yolo_scene({});
  const std::string file = encode_jpeg(scene.rgb, scene.width, 8000, {.is_progressive = true});
  const media::Picture costly(std::as_bytes(std::span(file)));
  const auto task_with = [&](std::size_t budget) {
    return DetectTask(Context({.budget_bytes = budget, .threads = 1}), network);
  };

  DetectTask small = task_with(needed_by([&] { task_with(1).find(scene.view()); }));
  EXPECT_ERROR(small.find(costly), "a progressive JPEG of 128 x 8000");
  EXPECT_EQ(small.find(scene.view()).size(), scene.objects.size());
  EXPECT_NO_THROW(task_with(needed_by([&] { small.find(costly); })).find(costly));
}

TEST(Crew, WorkersShareWeightsAndEachHasItsOwnArena) {
  const Lineup lineup{{{model::make_network("test", make_yolo_model({}))}}};
  const auto needed_for = [&](int workers) {
    return needed_by([&] { Crew({.budget_bytes = 1, .threads = 1}, lineup, workers).share_out(); });
  };
  EXPECT_GT(needed_for(3), needed_for(2));
  EXPECT_LE(needed_for(3), 3 * needed_for(1));

  Crew crew({.budget_bytes = needed_for(3), .threads = 1}, lineup, 3);
  crew.share_out();
  crew.start();
  ASSERT_EQ(crew.workers().size(), 3U);
  const YoloScene scene = make_yolo_scene({});
  for (Worker& worker : crew.workers()) {
    DetectTask& task = worker.detectors[0];
    EXPECT_EQ(task.session().option().dials, crew.workers()[0].detectors[0].session().option().dials);
    EXPECT_EQ(task.find(scene.view(), 0.8F).size(), 2U);
    EXPECT_EQ(task.find(scene.view()).size(), 3U) << "a confidence holds for one picture";
  }
}

}  // namespace
}  // namespace thimble::tasks
