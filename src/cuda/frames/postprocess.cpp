#include "cuda/frames/postprocess.h"

namespace thimble {
namespace cuda {
namespace {

constexpr std::uintptr_t kAlignment = 256;

class Workspace {
 public:
  Workspace(Launcher& launcher, const Selection& selection, void* start)
      : end_(reinterpret_cast<std::uintptr_t>(start)) {
    const auto slots = static_cast<int>(selection.slots());
    const int tile_boxes = least(selection.candidate_room(), kTileBoxes);
    take(marks, selection.predictions);
    take(passed, selection.predictions);
    take(passed_count, 1);
    take(boxes, selection.predictions);
    take(unsorted.keys, slots);
    take(unsorted.values, slots);
    take(sorted.keys, slots);
    take(sorted.values, slots);
    take(candidates, selection.candidate_room());
    take(candidate_count, 1);
    take(masks, tile_boxes * kTileWords);
    take(beaten, tile_boxes);
    scratch.bytes = launcher.scratch_bytes(selection.predictions, slots);
    scratch.data = take_bytes(scratch.bytes);
  }

  std::uintptr_t end() const { return end_; }

  std::int32_t* marks = nullptr;
  std::int32_t* passed = nullptr;
  std::int32_t* passed_count = nullptr;
  Box* boxes = nullptr;
  Pairs unsorted{};
  Pairs sorted{};
  Box* candidates = nullptr;
  std::int32_t* candidate_count = nullptr;
  std::uint64_t* masks = nullptr;
  std::uint8_t* beaten = nullptr;
  Scratch scratch{};

 private:
  void* take_bytes(std::size_t bytes) {
    const std::uintptr_t start = (end_ + kAlignment - 1) / kAlignment * kAlignment;
    end_ = start + bytes;
    return reinterpret_cast<void*>(start);
  }

  template <class T>
  void take(T*& array, std::size_t count) {
    array = static_cast<T*>(take_bytes(count * sizeof(T)));
  }

  std::uintptr_t end_;
};

}  // namespace

std::size_t postprocess_bytes(Launcher& launcher, const Selection& selection) {
  return Workspace(launcher, selection, nullptr).end() + kAlignment - 1;
}

void postprocess(Launcher& launcher, const Selection& selection, const Predictions& predictions, void* workspace,
                 Box* survivors, std::int32_t* survivor_count) {
  const Workspace memory(launcher, selection, workspace);
  const ScoreRule& rule = selection.rule;
  launcher.launch(FilterPredictions{predictions, rule.confidence, memory.marks}, selection.predictions);
  launcher.select(memory.marks, selection.predictions, memory.passed, memory.passed_count, memory.scratch);
  launcher.launch(ScorePredictions{predictions, rule, memory.passed, memory.passed_count, memory.boxes,
                                   memory.unsorted.keys, memory.unsorted.values},
                  selection.predictions);
  // Slots run by prediction and then class, so a stable sort breaks ties as vision::is_better() does.
  launcher.sort(memory.unsorted, static_cast<int>(selection.slots()), memory.sorted, memory.scratch);

  const int room = selection.candidate_room();
  const Ranking ranking{memory.candidates, memory.candidate_count, survivors, survivor_count, selection.most_survivors};
  launcher.launch(RankCandidates{ranking, rule, room, memory.sorted.keys, memory.sorted.values, memory.boxes}, room);
  for (int first = 0; first < room; first += kTileBoxes) {
    const Tile tile{ranking, first, memory.masks, memory.beaten};
    launcher.launch(CompareTile{tile, selection.iou, selection.across_classes}, CompareTile::kIndices);
    launcher.launch(SweepTile{tile}, 1);
  }
}

}  // namespace cuda
}  // namespace thimble
