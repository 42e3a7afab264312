// A branch that is not taken need not even have valid shapes, so nodes cannot be visited in order. Instead the outputs
// ask for what they need, and a node is copied to the new graph once all that it asked for is there. The stack of
// waiting nodes is explicit, because a chain of them can be very long.
//
// A loop runs here, on shapes: each trip forgets what the body made, gives the body's inputs their values, and asks for
// its outputs again. From the first trip that depends on data, each has a condition r, and a trip's results count only
// under that. For a carried value c and stacked items s:
//
//   c1 = If(r1, next1, c0)     s1 = If(r1, item1, nothing)     r2 = If(r1, goes_on1 and 2 < most trips, false)
//
// The next body reads next1 and not c1, as it runs only if this one did. So a counter stays a constant, and the
// unrolling ends where `counter < n` is false for every n that the data could give.
#include "passes/unroll.h"

#include <algorithm>
#include <deque>
#include <optional>
#include <utility>

#include "graph/control_flow.h"
#include "graph/edit.h"
#include "ops/evaluate.h"
#include "ops/registry.h"
#include "ops/value_range.h"

namespace thimble::passes {
namespace {

using graph::kNone;
using graph::Node;
using graph::TensorId;

constexpr std::int64_t kMostTrips = 1024;
constexpr std::int64_t kMostUnrolledNodes = 20'000;

struct Range {
  std::int64_t least = 0;
  std::int64_t most = 0;
};

// A loop that is being unrolled. Its tensors are the new graph's.
struct Trips {
  std::int64_t started = 0;
  Range most_trips{INT64_MAX, INT64_MAX};
  TensorId running = kNone;  // The present trip's condition, or kNone if it is sure to run.
  std::int64_t number = -1;  // For graph::kUnrolledLoop, once it is needed.
  bool never_runs = false;   // The body is then visited only for the shapes of its items.
  std::vector<TensorId> carried;
  std::vector<std::vector<TensorId>> items;
};

class Unroller {
 public:
  Unroller(graph::Graph& graph, FunctionRef<void(const Node&)> settle)
      : graph_(graph),
        settle_(settle),
        nodes_(std::exchange(graph.nodes, {})),
        producers_(graph.tensors.size()),
        made_(graph.tensors.size(), kNone),
        is_taken_(graph.tensors.size()) {
    for (const Node& node : nodes_) {
      for (const TensorId id : node.outputs) {
        if (id != kNone && !graph.tensor(id).constant) producers_[id] = &node;
      }
    }
    for (TensorId id = 0; id < std::ssize(made_); ++id) {
      if (producers_[id] == nullptr) made_[id] = id;
    }
  }

  void run() {
    for (const graph::Port& port : graph_.outputs) {
      for (ask_for(port.tensor); !waiting_.empty();) {
        if (advance(waiting_.back())) waiting_.pop_back();
      }
      if (made(port.tensor) != port.tensor) append({"Identity", port.name, {made(port.tensor)}, {port.tensor}});
      made_[port.tensor] = port.tensor;
    }
  }

 private:
  struct Waiting {
    const Node* node;
    std::size_t found = 0;  // How many of the tensors that it last asked for are there.
    std::optional<Trips> trips;
  };

  // Each is true if there is nothing to wait for.
  bool ask_for(TensorId id) {
    if (id == kNone || made_[id] != kNone) return true;
    waiting_.push_back({producers_[id]});
    return false;
  }

  bool ask_for(std::span<const TensorId> ids, Waiting& waiting) {
    while (waiting.found < ids.size() && ask_for(ids[waiting.found])) ++waiting.found;
    return waiting.found >= ids.size();
  }

  TensorId made(TensorId id) const {
    if (id == kNone || made_[id] == kNone) fail("a value of a loop's body is used outside it");
    return made_[id];
  }

  // True once the node is done.
  bool advance(Waiting& waiting) {
    const Node& node = *waiting.node;
    if (node.op == "LoopInputs") fail("a value of a loop's body is used outside it");
    if (node.op == "Loop") return advance_loop(waiting);
    if (node.op == "If") {
      at(node, [&] { ops::checked_op(node); });
      if (!ask_for(node.inputs[0])) return false;
      if (const Range holds = truth_of(made(node.inputs[0]), node); holds.least == holds.most) {
        const TensorId chosen = node.inputs[holds.most != 0 ? 1 : 2];
        if (!ask_for(chosen)) return false;
        made_[node.outputs[0]] = made(chosen);
        return true;
      }
    }
    if (!ask_for(node.inputs, waiting)) return false;
    copy(node);
    return true;
  }

  // The first copy of a node keeps its outputs' ids.
  void copy(Node node) {
    graph::erase_attribute(node, graph::kUnrolledLoop);
    for (TensorId& id : node.inputs) {
      if (id != kNone) id = made(id);
    }
    for (TensorId& id : node.outputs) {
      if (id == kNone) continue;
      const TensorId original = id;
      if (is_taken_[original]) id = graph_.add({.name = graph_.tensor(original).name});
      is_taken_[original] = true;
      made_[original] = id;
    }
    append(std::move(node));
  }

  void append(Node node) {
    settle_(node);
    if (std::ranges::any_of(node.outputs, [&](TensorId id) { return id != kNone && !graph_.tensor(id).constant; }))
      graph_.nodes.push_back(std::move(node));
  }

  TensorId add(const Node& loop, const char* op, std::vector<TensorId> inputs, std::string_view key = {},
               std::int64_t value = 0) {
    const TensorId output = graph_.add({.name = loop.name + "/" + op});
    Node node{op, loop.name, std::move(inputs), {output}};
    if (!key.empty()) node.set(key, value);
    append(std::move(node));
    return output;
  }

  TensorId add_bool(bool value) {
    return graph_.add(
        {.type = DataType::boolean, .constant = graph::make_constant(std::as_bytes(std::span(&value, 1)))});
  }

  static void at(const Node& node, FunctionRef<void()> action) {
    try {
      action();
    } catch (const Error& error) {
      ops::fail_at(node, error);
    }
  }

  // Of a single value. Nothing if it could be any.
  std::optional<Range> range_of(TensorId id, DataType type, const Node& reader) const {
    const graph::Tensor& tensor = graph_.tensor(id);
    if (tensor.type != type || (tensor.shape.element_count() != 1 && !tensor.shape_is_bound)) {
      ops::fail_at(reader,
                   Error(format("\"{}\" is {} {}, and must be a single {}", tensor.name, graph::type_name(tensor.type),
                                tensor.shape.to_string(), graph::type_name(type))));
    }
    const std::optional<ops::ValueRange> range = ops::find_value_range(graph_, id);
    if (!range) return std::nullopt;
    return Range{ops::integer_at(ops::ref_of(range->least), 0), ops::integer_at(ops::ref_of(range->most), 0)};
  }

  Range truth_of(TensorId id, const Node& reader) const {
    return range_of(id, DataType::boolean, reader).value_or(Range{0, 1});
  }

  bool advance_loop(Waiting& waiting) {
    const Node& loop = *waiting.node;
    std::optional<graph::LoopParts> checked;
    at(loop, [&] { checked.emplace(loop); });
    const graph::LoopParts& parts = checked.value();
    if (!waiting.trips) {
      if (!ask_for(std::span(loop.inputs).first(2 + parts.first.size()), waiting)) return false;
      Trips& trips = waiting.trips.emplace();
      if (parts.most_trips != kNone)
        trips.most_trips = range_of(made(parts.most_trips), DataType::int64, loop).value_or(Range{0, INT64_MAX});
      for (const TensorId id : parts.first) trips.carried.push_back(made(id));
      trips.items.resize(parts.items.size());
      trips.never_runs = !decide_trip(loop, parts, parts.condition, trips);
      if (trips.never_runs && parts.items.empty()) return finish(loop, trips);
      return start_trip(parts, parts.first, waiting);
    }
    Trips& trips = *waiting.trips;
    if (!ask_for(parts.body_outputs, waiting)) return false;
    collect_results(loop, parts, trips);
    if (trips.never_runs || !decide_trip(loop, parts, parts.goes_on, trips)) return finish(loop, trips);
    return start_trip(parts, parts.next, waiting);
  }

  // False if the next trip cannot run. Otherwise it gets its condition.
  bool decide_trip(const Node& loop, const graph::LoopParts& parts, TensorId goes_on, Trips& trips) {
    const Range holds = goes_on != kNone ? truth_of(made(goes_on), loop) : Range{1, 1};
    if (holds.most == 0 || trips.started >= trips.most_trips.most) return false;
    TensorId condition = holds.least == 0 ? made(goes_on) : kNone;
    if (trips.started >= trips.most_trips.least) {
      const TensorId is_within =
          add(loop, "Less", {graph_.add(graph::scalar_tensor(trips.started)), made(parts.most_trips)});
      condition = condition != kNone ? add(loop, "And", {condition, is_within}) : is_within;
    }
    if (condition == kNone) return true;
    condition = add(loop, "Reshape", {condition, graph_.add(graph::list_tensor(std::span<const std::int64_t>()))});
    trips.running = if_running(loop, trips, condition, add_bool(false));
    return true;
  }

  // Returns false, since the loop then waits for its body.
  bool start_trip(const graph::LoopParts& parts, std::span<const TensorId> carried, Waiting& waiting) {
    const Node& loop = *waiting.node;
    Trips& trips = waiting.trips.value();
    const Node* first = producers_[parts.body_inputs[0]];
    if (first == nullptr || first->op != "LoopInputs" || !std::ranges::equal(first->outputs, parts.body_inputs))
      ops::fail_at(loop, Error("its body has no inputs of its own"));
    unrolled_nodes_ += &loop - first;
    if (trips.started == kMostTrips || unrolled_nodes_ > kMostUnrolledNodes) {
      ops::fail_at(loop,
                   Error(format("nothing in the graph ends it within {} trips and {} unrolled nodes, which are the "
                                "limits; export it with a smaller, constant trip count",
                                kMostTrips, kMostUnrolledNodes)));
    }
    std::vector<TensorId> values{graph_.add(graph::scalar_tensor(trips.started++)), add_bool(true)};
    for (const TensorId id : carried) values.push_back(made(id));
    forget_body(*first, loop);
    for (std::size_t i = 0; i < values.size(); ++i) made_[parts.body_inputs[i]] = values[i];
    waiting.found = 0;
    return false;
  }

  void forget_body(const Node& inputs, const Node& loop) {
    std::vector<bool> varies(made_.size());
    for (const Node* node = &inputs; node != &loop; ++node) {
      if (node != &inputs && std::ranges::none_of(node->inputs, [&](TensorId id) { return id != kNone && varies[id]; }))
        continue;
      for (const TensorId id : node->outputs) {
        if (id == kNone || producers_[id] == nullptr) continue;
        varies[id] = true;
        made_[id] = kNone;
      }
    }
  }

  TensorId if_running(const Node& loop, Trips& trips, TensorId value, TensorId otherwise) {
    if (trips.running == kNone) return value;
    if (trips.number < 0) trips.number = loops_on_data_++;
    return add(loop, "If", {trips.running, value, otherwise}, graph::kUnrolledLoop, trips.number);
  }

  void collect_results(const Node& loop, const graph::LoopParts& parts, Trips& trips) {
    for (std::size_t i = 0; !trips.never_runs && i < parts.next.size(); ++i) {
      if (i < loop.outputs.size() && loop.outputs[i] != kNone)
        trips.carried[i] = if_running(loop, trips, made(parts.next[i]), trips.carried[i]);
    }
    for (std::size_t i = 0; i < parts.items.size(); ++i) {
      const std::int64_t front[] = {0};
      const TensorId item = add(loop, "Unsqueeze", {made(parts.items[i]), graph_.add(graph::list_tensor(front))});
      graph::Tensor nothing{
          .type = graph_.tensor(item).type, .shape = graph_.tensor(item).shape, .constant = graph::make_constant({})};
      nothing.shape[0] = 0;
      const TensorId none = graph_.add(std::move(nothing));
      trips.items[i].push_back(trips.never_runs ? none : if_running(loop, trips, item, none));
    }
  }

  // Returns true, since the loop is done.
  bool finish(const Node& loop, const Trips& trips) {
    for (std::size_t i = 0; i < loop.outputs.size(); ++i) {
      if (loop.outputs[i] == kNone) continue;
      const std::size_t carried = trips.carried.size();
      made_[loop.outputs[i]] =
          i < carried ? trips.carried[i] : add(loop, "Concat", trips.items[i - carried], "axis", 0);
    }
    return true;
  }

  graph::Graph& graph_;
  FunctionRef<void(const Node&)> settle_;
  const std::vector<Node> nodes_;
  // These three are for each tensor of the old graph.
  std::vector<const Node*> producers_;
  std::vector<TensorId> made_;  // What stands for it in the new one, or kNone if nothing does yet.
  std::vector<bool> is_taken_;
  std::deque<Waiting> waiting_;
  std::int64_t unrolled_nodes_ = 0;
  std::int64_t loops_on_data_ = 0;
};

}  // namespace

void unroll(graph::Graph& graph, FunctionRef<void(const graph::Node&)> settle) { Unroller(graph, settle).run(); }

}  // namespace thimble::passes
