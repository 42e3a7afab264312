// The boxes are found first (box_probe.h). Every other field of their output, and of the outputs that have as many
// rows, is then sorted by how it answers to the logits:
//
//   not at all                  a whole number: the class if it differs from scene to scene, or else the picture's
//   from 0 to 1 at any logits   a score
//   in pairs, on the box's cell key points
//   as a logit itself           a score before its sigmoid or softmax, which only DETR's exports leave out
//
// So the order of the fields, and whether they share an output, are never assumed.
#include "inspect/head/traced_layout.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "base/error.h"
#include "inspect/head/box_probe.h"
#include "inspect/head/graph_facts.h"

namespace thimble::inspect {
namespace {

using graph::Graph;
using graph::kNone;
using graph::Shape;
using graph::TensorId;
using Logits = Tracer::Logits;
using Extra = vision::ExtraFields::Kind;

// The picture, the class and the score can come before a box.
constexpr int kMostFieldsBeforeBox = 3;
// Far more than LVIS's 1,203 classes.
constexpr int kMostFields = 32768;
// Training with focal loss starts the classes' bias at -4.6, and with a softmax near 0.
constexpr double kMostFocalBias = -2;

enum class Meaning { unknown, fixed, varying, probability, logit };

// Consecutive fields of one meaning, from one layer.
struct Run {
  Fields fields;
  Meaning meaning = Meaning::unknown;
  Element logit;  // Behind the first.
  LooseTracer::Notes notes;
};

class LayoutTracer {
 public:
  LayoutTracer(const Graph& graph, const vision::ExtraFields& extras)
      : original_(graph),
        pinned_(graph),
        graph_(pinned_.graph),
        tracer_(pinned_),
        batch_(graph.tensor(graph.inputs[0].tensor).shape[0]),
        probe_(pinned_, tracer_, batch_),
        stated_extras_(extras) {}

  std::optional<TracedLayout> trace(const DenseHead* inner) {
    if (!find_boxes() && !find_query_boxes()) return std::nullopt;
    const Fields table = layout_.boxes.part(-layout_.boxes.first, layout_.boxes.width);
    const int after_box = layout_.boxes.first + kBoxFields;
    const int end = table.count - stated_extras_.count;
    if (end < after_box) return std::nullopt;
    if (stated_extras_.count > 0) layout_.extras = table.part(end, stated_extras_.count);
    layout_.extra_fields = stated_extras_;
    if (!sort_fields(table.part(0, layout_.boxes.first)) || !sort_fields(table.part(after_box, end - after_box)))
      return std::nullopt;
    add_other_outputs();
    if (!assign_scores() || !assign_whole_numbers()) return std::nullopt;
    if (layout_.in_fractions && layout_.extras.count > kMostFractionFields) return std::nullopt;
    layout_.batch = layout_.image || original_.tensor(table.tensor).shape[0] != batch_ ? 1 : batch_;
    layout_.input_size = picture_size(graph_);
    result_.reads_inner = inner != nullptr && reads(*inner);
    return result_;
  }

 private:
  std::int64_t rows_of(const Fields& fields) const { return fields.rows_in(graph_.tensor(fields.tensor).shape); }

  // The ways to see an output as a table. Rows whose number depends on data have their fields innermost.
  std::vector<Fields> tables_of(TensorId id) const {
    const graph::Tensor& tensor = graph_.tensor(id);
    if (tensor.shape_is_bound || tensor.shape.rank() == 0 || tensor.shape.element_count() == 0) return {};
    std::vector<Fields> tables{Fields::along(graph_, id, tensor.shape.rank() - 1)};
    if (tensor.shape.rank() == 3 && !original_.tensor(id).shape_is_bound)
      tables.push_back(Fields::along(graph_, id, 1));
    tables.push_back(Fields::single(id));
    std::erase_if(tables, [](const Fields& table) { return table.width > kMostFields; });
    return tables;
  }

  bool find_boxes() {
    for (const graph::Port& port : graph_.outputs) {
      if (graph_.tensor(port.tensor).type != DataType::float32) continue;
      for (const Fields& table : tables_of(port.tensor)) {
        for (int first = 0; first <= std::min(kMostFieldsBeforeBox, table.count - kBoxFields); ++first) {
          const Fields fields = table.part(first, kBoxFields);
          const std::optional<BoxReading> reading = probe_.read_box(fields);
          if (!reading) continue;
          layout_.boxes = fields;
          layout_.form = reading->form;
          layout_.y_first = reading->y_first;
          layout_.in_fractions = reading->in_fractions;
          return true;
        }
      }
    }
    return false;
  }

  // Some DETRs refine their boxes with no sigmoid to plant one in. Beside an output of logits they are always centres
  // in fractions, since that is what the loss takes.
  bool find_query_boxes() {
    if (!pinned_.has_queries || graph_.outputs.size() != 2) return false;
    for (std::size_t boxes = 0; boxes < 2 && !layout_.boxes; ++boxes) {
      const graph::Tensor& own = graph_.tensor(graph_.outputs[boxes].tensor);
      const TensorId other = graph_.outputs[1 - boxes].tensor;
      if (own.type != DataType::float32 || own.shape_is_bound || own.shape.rank() != 3 || own.shape[2] != kBoxFields ||
          tables_of(other).empty() || run_at(tables_of(other)[0], 0).meaning != Meaning::logit) {
        continue;
      }
      layout_.boxes = Fields::along(graph_, graph_.outputs[boxes].tensor, 2);
    }
    layout_.in_fractions = layout_.is_unproven = true;
    return static_cast<bool>(layout_.boxes);
  }

  Run run_at(const Fields& fields, int field) {
    const auto at = [&](Logits logits, int scene = 0) { return probe_.value(fields, field, scene, logits); };
    const double lowest = at(Logits::lowest);
    const double highest = at(Logits::highest);
    const double scattered = at(Logits::scattered);
    Run run{fields.part(field, 1), Meaning::unknown, tracer_.first_logit(), tracer_.notes()};
    const auto is_probability = [](double value) { return value >= 0 && value <= 1.001; };
    if (lowest == highest && lowest == scattered) {
      run.meaning = Meaning::fixed;
      for (int scene = 1; scene < LooseTracer::kScenes; ++scene) {
        if (at(Logits::scattered, scene) != scattered) run.meaning = Meaning::varying;
      }
    } else if (is_probability(lowest) && is_probability(highest) && is_probability(scattered)) {
      run.meaning = Meaning::probability;
    } else if (pinned_.has_queries && lowest == -highest && highest >= Tracer::logit({}, Logits::highest)) {
      run.meaning = Meaning::logit;
    }
    const DataType type = graph_.tensor(fields.tensor).type;
    const bool is_whole = run.meaning == Meaning::fixed || run.meaning == Meaning::varying;
    if (type != DataType::float32 && !(is_whole && (type == DataType::int64 || type == DataType::int32)))
      run.meaning = Meaning::unknown;
    return run;
  }

  // The fields that key points take from `first` on, if any start there.
  int take_points(const Fields& fields, int first) {
    const auto is_point = [&](int field) { return probe_.is_point(fields, field, layout_.in_fractions); };
    if (layout_.extras || layout_.y_first || !is_point(first)) return 0;
    const int per_point = !is_point(first + 2) && is_point(first + 3) ? 3 : 2;
    int end = first;
    while (end + per_point <= fields.count && is_point(end)) end += per_point;
    layout_.extras = fields.part(first, end - first);
    layout_.extra_fields = {Extra::key_points, end - first, per_point};
    return end - first;
  }

  // False if one of them is not explained.
  bool sort_fields(const Fields& fields) {
    for (int field = 0; field < fields.count;) {
      const Run run = run_at(fields, field);
      if (run.meaning == Meaning::unknown) {
        const int taken = graph_.tensor(fields.tensor).type == DataType::float32 ? take_points(fields, field) : 0;
        if (taken == 0) return false;
        field += taken;
        continue;
      }
      const bool is_score = run.meaning == Meaning::probability || run.meaning == Meaning::logit;
      Run* last = is_score && field > 0 && !scores_.empty() ? &scores_.back() : nullptr;
      if (last != nullptr && last->fields.first + last->fields.count == run.fields.first &&
          last->fields.tensor == run.fields.tensor && last->meaning == run.meaning &&
          last->logit.tensor == run.logit.tensor) {
        ++last->fields.count;
      } else {
        (is_score ? scores_ : whole_numbers_).push_back(run);
      }
      ++field;
    }
    return true;
  }

  // An output that cannot be explained is left out, and so is one that repeats what is known: it is another head's.
  void add_other_outputs() {
    for (const graph::Port& port : graph_.outputs) {
      if (port.tensor == layout_.boxes.tensor) continue;
      const graph::Tensor& own = original_.tensor(port.tensor);
      if ((own.type == DataType::int64 || own.type == DataType::int32) && !own.shape_is_bound &&
          own.shape.element_count() == batch_ &&
          layout_.boxes.rows_in(original_.tensor(layout_.boxes.tensor).shape) > batch_) {
        layout_.row_count = Fields::single(port.tensor);
        continue;
      }
      const std::vector<Fields> tables = tables_of(port.tensor);
      const auto table =
          std::ranges::find_if(tables, [&](const Fields& each) { return rows_of(each) == rows_of(layout_.boxes); });
      if (table == tables.end()) continue;
      const std::size_t scores = scores_.size();
      const std::size_t whole_numbers = whole_numbers_.size();
      const bool lacks_scores = scores_.empty() || (scores == 1 && layout_.boxes.width == kBoxFields &&
                                                    (scores_[0].fields.count == 1 || table->count == 1));
      const bool had_extras = static_cast<bool>(layout_.extras);
      const bool is_explained = sort_fields(*table);
      // The centre of another head's box passes for a key point.
      if (!had_extras && (!is_explained || (!lacks_scores && scores_.size() > scores))) {
        layout_.extras = {};
        layout_.extra_fields = {};
      }
      if (!is_explained || !lacks_scores) scores_.resize(scores);
      if (!is_explained || table->count > 2) whole_numbers_.resize(whole_numbers);
    }
  }

  // Whether a run starts with YOLOv5's objectness, whose channel follows those of its box.
  bool starts_with_objectness(const Run& run) {
    probe_.value(layout_.boxes, 0, 0, Logits::zero);
    const Element box = tracer_.first_logit();
    if (box.tensor != run.logit.tensor || graph_.tensor(box.tensor).shape.rank() != 4) return false;
    const Shape& map = graph_.tensor(box.tensor).shape;
    const std::int64_t after_box = position_of(run.logit.index, map)[1] - position_of(box.index, map)[1];
    if (after_box != kObjectnessField) return false;
    if (run.fields.count == 1) return true;
    // Where the graph has multiplied it into each class's score, they all start from it.
    probe_.value(run.fields, 1, 0, Logits::zero);
    return tracer_.first_logit() != run.logit;
  }

  bool assign_scores() {
    if (scores_.empty() || scores_.size() > 2) return false;
    if (scores_.size() == 2) {
      if (scores_[0].fields.count > 1) std::swap(scores_[0], scores_[1]);
      if (scores_[0].fields.count > 1 || scores_[0].meaning != scores_[1].meaning) return false;
      layout_.objectness = scores_[0].fields;
    }
    const Run& run = scores_.back();
    layout_.scores = run.fields;
    if (!layout_.objectness && run.fields.count > 1 && starts_with_objectness(run)) {
      layout_.objectness = run.fields.part(0, 1);
      layout_.scores = run.fields.part(1, run.fields.count - 1);
    }
    const bool from_queries = graph_.tensor(run.logit.tensor).shape.rank() != 4;
    if (run.meaning == Meaning::logit) {
      const bool is_focal =
          has_operator(graph_, "GridSample") || mean_bias(tracer_.finder(), run.logit.tensor) < kMostFocalBias;
      layout_.score_form = is_focal || run.fields.count == 1 ? ScoreForm::logits : ScoreForm::softmax_logits;
    }
    const bool has_softmax =
        run.notes.softmax && !from_queries ? true : layout_.score_form == ScoreForm::softmax_logits;
    if (from_queries) {
      const Shape& logits = graph_.tensor(run.logit.tensor).shape;
      result_.family = Family::detr;
      if (run.fields.count > 1 && (has_softmax || (run.notes.softmax && run.fields.count == logits[logits.rank() - 1])))
        layout_.background = Background::after;
    } else if (has_softmax) {
      result_.family = Family::ssd;
      if (run.fields.count > 1) layout_.background = Background::before;
    }
    result_.ranks = run.notes.top_k;
    if (from_queries) layout_.chosen = Chosen::best;
    if (run.notes.suppression) layout_.chosen = Chosen::suppressed;
    if (layout_.objectness && layout_.scores.count == 1 && whole_numbers_.empty() && !layout_.extras &&
        layout_.objectness.tensor == layout_.scores.tensor && scores_.size() == 1 &&
        anchor_family(graph_) != AnchorFamily::yolov5) {
      layout_.score_form = ScoreForm::objectness;
    }
    return true;
  }

  bool assign_whole_numbers() {
    if (layout_.scores.count > 1 ||
        (!pinned_.selects_rows && std::ranges::count(whole_numbers_, Meaning::varying, &Run::meaning) == 0)) {
      // YOLOv6 fills YOLOv5's objectness with ones.
      layout_.classes = layout_.scores.count - (layout_.background == Background::none ? 0 : 1);
      return whole_numbers_.size() <= 1 && std::ranges::all_of(whole_numbers_, [&](const Run& run) {
               return run.meaning == Meaning::fixed &&
                      (layout_.classes == 1 || probe_.value(run.fields, 0, 0, Logits::zero) == 1);
             });
    }
    if (whole_numbers_.size() > 2 || std::ranges::count(whole_numbers_, Meaning::varying, &Run::meaning) > 1)
      return false;
    if (whole_numbers_.empty()) {
      layout_.classes = 1;
      return true;
    }
    // With one class nothing varies, and the picture comes first.
    if (whole_numbers_[0].meaning == Meaning::varying) std::swap(whole_numbers_.front(), whole_numbers_.back());
    layout_.class_index = whole_numbers_.back().fields;
    layout_.classes = whole_numbers_.back().notes.classes;
    if (whole_numbers_.size() == 2) layout_.image = whole_numbers_[0].fields;
    return true;
  }

  // DeepStream's exports add just a ReduceMax and an ArgMax to a YOLO, which can then be decoded in bands.
  bool reads(const DenseHead& inner) {
    if (pinned_.selects_rows || !layout_.class_index || layout_.objectness || layout_.y_first || layout_.in_fractions ||
        inner.output == HeadOutput::rows_raw_boxes || inner.extras.fields != layout_.extra_fields) {
      return false;
    }
    const bool has_rows = inner.output == HeadOutput::rows;
    const Fields table = Fields::along(graph_, inner.decoded, has_rows ? 2 : 1);
    if (rows_of(table) != rows_of(layout_.boxes)) return false;
    for (int scene = 0; scene < LooseTracer::kScenes; ++scene) {
      const auto at = [&](const Fields& fields, int field) {
        return probe_.value(fields, field, scene, Logits::scattered);
      };
      const auto size_in = [&](const Fields& box, bool has_corners, int axis) {
        return at(box, axis + 2) - (has_corners ? at(box, axis) : 0);
      };
      const double chosen = at(layout_.class_index, 0);
      if (!(chosen >= 0 && chosen < inner.classes)) return false;
      const double score = at(table, (has_rows ? kFieldsBeforeClasses : kBoxFields) + static_cast<int>(chosen)) *
                           (has_rows ? at(table, kObjectnessField) : 1);
      double difference = std::abs(score - at(layout_.scores, 0));
      for (const int axis : {0, 1}) {
        difference += std::abs(size_in(table, inner.output == HeadOutput::columns_corners, axis) -
                               size_in(layout_.boxes, layout_.form == BoxForm::corners, axis));
      }
      if (!(difference < 1e-6)) return false;
    }
    return true;
  }

  const Graph& original_;
  const PinnedGraph pinned_;
  const Graph& graph_;
  LooseTracer tracer_;
  const std::int64_t batch_;
  BoxProbe probe_;
  const vision::ExtraFields stated_extras_;
  std::vector<Run> scores_;
  std::vector<Run> whole_numbers_;
  TracedLayout result_;
  OutputLayout& layout_ = result_.layout;
};

}  // namespace

std::optional<TracedLayout> trace_layout(const Graph& graph, const vision::ExtraFields& extras,
                                         const DenseHead* inner) {
  try {
    return LayoutTracer(graph, extras).trace(inner);
  } catch (const Error&) {
    return std::nullopt;  // The graph does not take the sizes that were pinned.
  }
}

}  // namespace thimble::inspect
