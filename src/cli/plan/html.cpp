// `thimble plan --html`: the plan as one page, with the arena over time and the curve of time against budget.
#include <algorithm>
#include <cmath>

#include "base/byte_size.h"
#include "base/format.h"
#include "base/paths.h"
#include "cli/plan/output.h"
#include "report/chart.h"
#include "report/html.h"
#include "report/text.h"

namespace thimble::cli {
namespace {

using report::Point;
using tasks::Forecast;

// A plan can have a hundred thousand steps. They are drawn in about this many slices of time, each at its fullest.
constexpr int kSlices = 500;

constexpr char kStyle[] = R"(
.bar { display: flex; gap: 2px; height: 2rem; margin: .75rem 0; }
.key { margin: 0; padding: 0; list-style: none; }
.key span { margin-left: .5rem; }
.key i { display: inline-block; width: .75rem; height: .75rem; margin-right: .5rem; }
)";

double in_mib(std::size_t bytes) { return static_cast<double>(bytes) / kMiB; }

void add_peak_parts(report::HtmlPage& page, const PlanView& view) {
  std::string bar;
  std::string key;
  int series = 0;
  for (const PeakPart& part : peak_parts(view)) {
    const std::string colour = format("background: var(--series-{})", series++);
    const std::string name = report::escape_html(format("{} {}", part.name, format_byte_size(part.bytes)));
    bar += format("<div style=\"flex: {}; {}\" title=\"{}\"></div>", part.bytes, colour, name);
    key += format("<li><i style=\"{}\"></i>{} <span class=\"muted\">{}</span></li>\n", colour, name,
                  report::escape_html(part.content));
  }
  page.add_heading("What makes up the peak");
  page.add_markup(format("<div class=\"bar\">{}</div>\n<ul class=\"key\">\n{}</ul>\n", bar, key));
}

// Consecutive steps, from `begin` to `end` percent of the run.
struct Slice {
  double begin = 0;
  double end = 0;
  std::size_t fullest = 0;
  std::vector<int> layers;
};

std::vector<Slice> slice_timeline(const Forecast& plan) {
  const double total_ns = plan.timeline.back().end_ns;
  std::vector<Slice> slices;
  for (std::size_t step = 0; step < plan.timeline.size(); ++step) {
    const Forecast::Moment& moment = plan.timeline[step];
    if (slices.empty() || slices.back().end - slices.back().begin >= 100.0 / kSlices) {
      slices.push_back({.begin = slices.empty() ? 0 : slices.back().end, .fullest = step});
    }
    Slice& slice = slices.back();
    slice.end = total_ns > 0 ? 100 * moment.end_ns / total_ns : 100;
    if (moment.live_bytes > plan.timeline[slice.fullest].live_bytes) slice.fullest = step;
    if (std::ranges::find(slice.layers, moment.layer) == slice.layers.end()) slice.layers.push_back(moment.layer);
  }
  return slices;
}

void add_timeline(report::HtmlPage& page, const Forecast& plan) {
  const Forecast::Moment& peak = plan.timeline[plan.peak_moment];
  const report::Axis time{"Modelled time, % of a run", 0, 100};
  report::Chart arena("Bytes in use in the arena during one run", time,
                      {"MiB in use", 0, 1.12 * in_mib(std::max(plan.arena_bytes, peak.live_bytes))}, 320);
  report::Chart schedule("Which layer runs when", time, {"Layer", static_cast<double>(plan.layers.size()), 0}, 300);

  const std::vector<Slice> slices = slice_timeline(plan);
  std::vector<Point> outline;
  std::vector<Point> corners;
  for (const Slice& slice : slices) {
    const double mib = in_mib(plan.timeline[slice.fullest].live_bytes);
    outline.insert(outline.end(), {{slice.begin, mib}, {slice.end, mib}});
    for (const double layer : slice.layers)
      corners.insert(corners.end(), {{slice.begin, layer}, {slice.end, layer + 1}});
  }
  arena.add_area(outline, "series-2");
  arena.add_level(in_mib(plan.arena_bytes), format("arena: {}", format_byte_size(plan.arena_bytes)));
  const auto at_peak =
      std::ranges::max_element(slices, {}, [&](const Slice& s) { return plan.timeline[s.fullest].live_bytes; });
  arena.add_marker({(at_peak->begin + at_peak->end) / 2, in_mib(peak.live_bytes)}, "", "warning");
  schedule.add_boxes(corners, "series-0");
  for (const Slice& slice : slices) {
    const Forecast::Moment& moment = plan.timeline[slice.fullest];
    const std::string tip = format("{} in step {}\nlayer {}: {}", format_byte_size(moment.live_bytes),
                                   slice.fullest + 1, moment.layer, plan.layers[moment.layer].name);
    arena.add_tooltip(slice.begin, slice.end, tip);
    schedule.add_tooltip(slice.begin, slice.end, tip);
  }

  page.add_heading("The arena over time");
  page.add_markup(arena.svg());
  page.add_paragraph(fullest_moment(plan));
  page.add_table(holder_table(plan));
  page.add_heading("Which layer runs when");
  page.add_paragraph("Each sweep takes a band of rows as deep into the network as it can go.");
  page.add_markup(schedule.svg());
}

void add_tradeoffs(report::HtmlPage& page, const PlanView& view) {
  const std::vector<Forecast::Tradeoff>& tradeoffs = view.plan.tradeoffs;
  const auto time_of = [&](double nanoseconds) { return nanoseconds / view.plan.modelled_ns; };
  // The curve is of budgets, which are higher than peaks, so the plan is shown at the least budget that gets it.
  const Forecast::Tradeoff own = std::ranges::min(tradeoffs, {}, [&](const Forecast::Tradeoff& each) {
    return std::abs(each.modelled_ns - view.plan.modelled_ns);
  });
  const Point chosen{in_mib(own.budget_bytes), time_of(own.modelled_ns)};
  const double least = in_mib(tradeoffs.front().budget_bytes);
  const double most = in_mib(tradeoffs.back().budget_bytes);
  const double margin = std::max(0.04 * (most - least), 0.25);
  const double slowest =
      std::max(time_of(std::ranges::max(tradeoffs, {}, &Forecast::Tradeoff::modelled_ns).modelled_ns), 1.0);
  report::Chart chart("Modelled time against the memory budget", {"Budget, MiB", least - margin, most + margin},
                      {"Modelled time, with this plan as 1", 0, 1.12 * slowest}, 320);

  // A budget between two plans gets the smaller, so the curve is a staircase.
  std::vector<Point> stairs;
  for (std::size_t i = 0; i < tradeoffs.size(); ++i) {
    const double end = i + 1 < tradeoffs.size() ? in_mib(tradeoffs[i + 1].budget_bytes) : most + margin;
    const double time = time_of(tradeoffs[i].modelled_ns);
    stairs.insert(stairs.end(), {{in_mib(tradeoffs[i].budget_bytes), time}, {end, time}});
  }
  chart.add_line(stairs, "series-0");
  chart.add_marker(chosen, "this plan", "warning");
  for (std::size_t i = 0; i < tradeoffs.size(); ++i) {
    chart.add_tooltip(stairs[2 * i].x, stairs[2 * i + 1].x,
                      format("--budget {}: {:.3f}", budget::as_flag_value(tradeoffs[i].budget_bytes), stairs[2 * i].y));
  }
  page.add_heading("Time against budget");
  page.add_paragraph(
      format("Times come from the planner's cost model. To measure one, run thimble bench{} with that budget.",
             view.precision == Precision::half ? " --precision half" : ""));
  page.add_markup(chart.svg());
}

}  // namespace

std::string plan_html(const PlanView& view) {
  const Forecast& plan = view.plan;
  report::HtmlPage page(format("Memory plan of {}", file_name(view.model)), plan_conditions(view));
  page.add_style(kStyle);
  page.add_figures({{format_byte_size(plan.predicted_peak_bytes), "predicted peak"},
                    {budget::as_flag_value(plan.smallest_budget_bytes), "smallest budget"},
                    {report::grouped(plan.layers.size()), "layers"},
                    plan.is_on_gpu ? report::Figure{report::grouped(std::ranges::count_if(
                                                        plan.layers, &engine::LayerReport::is_on_host)),
                                                    "on the CPU"}
                                   : report::Figure{report::grouped(plan.timeline.size()), "steps"}});
  add_peak_parts(page, view);
  if (plan.is_on_gpu) page.add_paragraph(beyond_the_peak(plan));
  if (!plan.timeline.empty()) add_timeline(page, plan);
  if (!view.plan.tradeoffs.empty() && plan.modelled_ns > 0) add_tradeoffs(page, view);
  page.add_heading("Layers");
  page.add_paragraph(types_summary(plan));
  page.add_paragraph(layer_columns_explained(plan));
  page.add_table(layer_table(plan));
  return page.html();
}

}  // namespace thimble::cli
