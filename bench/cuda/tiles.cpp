// The engine picks each layer's tile by a rule. This times every other choice too, to show where the rule is wrong.
#include <cstdio>
#include <map>

#include "base/error.h"
#include "base/paths.h"
#include "cuda/generated.h"
#include "networks.h"
#include "tasks/detect.h"
#include "video/frame_rows.h"

namespace thimble::bench {
namespace {

constexpr int kBatch = tasks::PictureTask::kMostAhead;

// The rule's choices, or one shape of tile wherever it can serve.
struct Choice {
  std::vector<engine::LayerReport> layers;
  std::vector<double> layer_us;  // At batch 1, each launched alone.
  double single_us = 0;
  double batch_us = 0;
};

// A task lets only its ledger choose among the options, so this runs the task's program on an engine of its own.
class TileRunner {
 public:
  TileRunner(const model::NetworkPtr& network, Precision precision)
      : task_(open_gpu(precision), network),
        frame_(task_.input_size(), testing::RandomFrame::Layout::nv12),
        letterbox_(task_.letterbox_for(frame_.size())),
        engine_(task_.session().context().place_for(network).engine) {
    task_.expect(frame_);
    executable_ = engine_->compile(task_.session().executable().program());
  }

  const engine::Engine& engine() const { return *engine_; }

  // The rule's comes first.
  std::vector<plan::Option> options() const {
    std::vector<plan::Option> all;
    for (int level = 0; executable_->option_at({.band_level = level}).dials.band_level == level; ++level)
      all.push_back(executable_->option_at({.band_level = level}));
    if (all.size() < 2) fail("the engine offers no choice of tiles");
    return all;
  }

  std::vector<engine::LayerReport> prepare(const plan::Option& option) {
    executable_->prepare(option);
    return executable_->report(option).layers;
  }

  void run(engine::Run request) {
    video::FrameRows rows(frame_);
    candidates_.clear();
    request.picture = &rows;
    request.letterbox = &letterbox_;
    request.frame = &frame_;
    request.candidates = &candidates_;
    request.rules = &rules_;
    executable_->run(request);
  }

  void run_batch(int batch) {
    if (batch == 1) return run({});
    if (executable_->reserve_batch(batch) != batch) fail("the GPU has no room for a batch of {}", batch);
    for (int slot = 0; slot < batch; ++slot) run({.part = engine::Run::Part::load, .slot = slot});
    executable_->compute_batch(batch);
    run({.part = engine::Run::Part::finish, .slot = batch - 1});
  }

 private:
  tasks::DetectTask task_;
  const testing::RandomFrame frame_;
  const vision::Letterbox letterbox_;
  const std::shared_ptr<engine::Engine> engine_;
  std::unique_ptr<engine::Executable> executable_;
  const engine::BoxRules rules_{.most_candidates = vision::CandidateList::kUsualCapacity};
  vision::CandidateList candidates_{vision::CandidateList::kUsualCapacity};
};

double network_us(TileRunner& runner, int batch, int runs) {
  std::vector<double> times_ns;
  for (int turn = -warm_up_runs(runs); turn < runs; ++turn) {
    runner.run_batch(batch);
    if (turn >= 0) times_ns.push_back(runner.engine().usage().device_ns);
  }
  return median(times_ns) / 1e3;
}

Choice time_choice(TileRunner& runner, const plan::Option& option, int runs) {
  Choice choice{.layers = runner.prepare(option)};
  choice.single_us = network_us(runner, 1, runs);
  std::vector<std::vector<double>> times_ns(choice.layers.size());
  for (int turn = 0; turn < runs; ++turn) {
    std::vector<double> stage_ns(times_ns.size());
    runner.run({.stage_ns = stage_ns});
    for (std::size_t layer = 0; layer < times_ns.size(); ++layer) times_ns[layer].push_back(stage_ns[layer]);
  }
  for (const std::vector<double>& each : times_ns) choice.layer_us.push_back(median(each) / 1e3);
  choice.batch_us = network_us(runner, kBatch, runs);
  return choice;
}

bool has_tiles(const std::vector<Choice>& choices, std::size_t layer) {
  return std::ranges::any_of(
      choices, [&](const Choice& each) { return each.layers[layer].algorithm != choices[0].layers[layer].algorithm; });
}

// The kernel that most of the layers with tiles have in this choice.
std::string name_of(const Choice& choice, const std::vector<Choice>& choices) {
  std::map<std::string, int> counts;
  for (std::size_t layer = 0; layer < choice.layers.size(); ++layer)
    counts[choice.layers[layer].algorithm] += has_tiles(choices, layer) ? 1 : 0;
  return std::ranges::max_element(counts, {}, [](const auto& each) { return each.second; })->first;
}

// Returns the least of the times, which it marks.
double print_row(const std::string& start, const std::vector<Choice>& choices,
                 FunctionRef<double(const Choice&)> microseconds) {
  double least = microseconds(choices[0]);
  for (const Choice& each : choices) least = std::min(least, microseconds(each));
  std::string row = start;
  for (const Choice& each : choices) {
    const char* const mark = microseconds(each) == least ? "**" : "";
    row += format(" {}{:.1f}{} |", mark, microseconds(each), mark);
  }
  std::puts(format("{} {:.2f} |", row, microseconds(choices[0]) / least).c_str());
  return least;
}

void print_heading(const std::vector<Choice>& choices) {
  std::string names = "| Layer | Rows | Million multiply-adds | The rule's choice | By the rule |";
  std::string rule = "|---|--:|--:|---|--:|";
  for (const Choice& each : std::span(choices).subspan(1)) {
    names += format(" {} |", name_of(each, choices));
    rule += "--:|";
  }
  std::puts(format("{} Rule over best |\n{}--:|", names, rule).c_str());
}

}  // namespace

void launch_tiles(const std::string& model_path, int batch) {
  for (const Precision precision : {Precision::half, Precision::full}) {
    TileRunner runner(model::load_network(model_path), precision);
    const std::vector<plan::Option> options = runner.options();
    for (const plan::Option& option : std::span(options).subspan(1)) {
      runner.prepare(option);
      runner.run_batch(batch);
    }
  }
}

void time_tiles(const std::string& model_path, int runs) {
  TileRunner runner(model::load_network(model_path), Precision::half);
  std::vector<Choice> choices;
  for (const plan::Option& option : runner.options()) choices.push_back(time_choice(runner, option, runs));

  std::puts(format("\n{} on {}, in microseconds:\n", file_stem(model_path), runner.engine().description()).c_str());
  print_heading(choices);
  double by_rule_us = 0;
  double best_us = 0;
  for (std::size_t index = 0; index < choices[0].layers.size(); ++index) {
    const engine::LayerReport& layer = choices[0].layers[index];
    if (!has_tiles(choices, index)) continue;
    const std::string start = format("| {} {} | {} | {:.1f} | {} |", index, layer.name, layer.rows,
                                     layer.multiply_adds / 1e6, layer.algorithm);
    by_rule_us += choices[0].layer_us[index];
    best_us += print_row(start, choices, [&](const Choice& each) { return each.layer_us[index]; });
  }
  print_row("| All, as one graph at batch 1 | | | |", choices, [](const Choice& each) { return each.single_us; });
  print_row(format("| All, as one graph at batch {} | | | |", kBatch), choices,
            [](const Choice& each) { return each.batch_us; });
  std::puts(format("\nLaunched alone, these layers take {:.1f} by the rule, and {:.1f} with the best tile for each.",
                   by_rule_us, best_us)
                .c_str());
}

}  // namespace thimble::bench
