// Figures and tables are plain markup. page.js draws the timeline and the flame graph from the data written here.
#include <algorithm>
#include <array>
#include <map>
#include <unordered_map>

#include "base/byte_size.h"
#include "base/format.h"
#include "heap/report/page_assets.h"
#include "heap/report/reports.h"
#include "heap/report/resident_rows.h"
#include "heap/report/summary.h"
#include "report/html.h"
#include "report/json.h"
#include "report/text.h"

namespace thimble::heap {
namespace {

using report::Align;
using report::grouped;

constexpr std::size_t kMostProcesses = 20;
constexpr std::size_t kMostRows = 15;
// In the order of the page's menu.
constexpr Measure kMeasures[] = {&Usage::peak_bytes,
                                 &Usage::live_bytes,
                                 &Usage::allocated_bytes,
                                 &Usage::allocations,
                                 {&Usage::peak_bytes, Pool::kMappings},
                                 {&Usage::resident_bytes, Pool::kMappings},
                                 kHeapGrowth};
using Amounts = std::array<std::uint64_t, std::size(kMeasures)>;

constexpr char kChartsMarkup[] = R"(<h2>Memory over time</h2>
<p id="process-choice" hidden><label>Process <select id="process"></select></label></p>
<div id="series" class="controls"></div>
<div id="timeline"></div>
<p id="timeline-note" class="muted"></p>
<h2>Who holds it</h2>
<div class="controls">
<label>Show <select id="measure"><option>Held at the peak</option><option>Not freed</option>
<option>Bytes allocated</option><option>Calls</option><option>Reserved by mmap at its peak</option>
<option>Mapped and resident at the peak</option><option>Growth of the heap</option></select></label>
<label>Find <input id="search" type="search" placeholder="function or file"></label>
<span id="found" class="muted"></span>
</div>
<div id="flame-window"><div id="flame"></div></div>
<p id="flame-note" class="muted"></p>
<noscript><p>The charts need JavaScript. The tables below do not.</p></noscript>
)";

struct Box {
  std::uint32_t caller = 0;
  int frame = -1;
  Amounts amounts{};
};

class PageData {
 public:
  explicit PageData(const Profile& profile) : profile_(profile), frame_of_location_(profile.locations.size(), -1) {}

  std::string json() {
    json_.begin_object().field("hasGrowth", profile_.growth.has_value()).key("processes").begin_array();
    for (const Process* process : largest_processes(profile_, kMostProcesses)) write_process(*process);
    json_.end_array().key("frames").begin_array();
    for (const Location* location : frames_) {
      json_.begin_object().field("label", report::printable(function_label(*location)));
      json_.field("name", report::printable(location->function));
      json_.field("file", report::printable(location->file)).field("module", report::printable(location->module));
      json_.end_object();
    }
    json_.end_array().end_object();
    return text_;
  }

 private:
  void write_counts(std::string_view key, const std::vector<std::uint64_t>& counts) {
    json_.key(key).begin_array();
    for (const std::uint64_t count : counts) json_.value(count);
    json_.end_array();
  }

  void write_timeline(std::string_view name, const Timeline& timeline) {
    json_.begin_object()
        .field("name", name)
        .field("intervalNs", timeline.interval_ns)
        .field("peakNs", timeline.peak_ns);
    write_counts("highest", timeline.highest_bytes);
    write_counts("last", timeline.last_bytes);
    json_.end_object();
  }

  void write_process(const Process& process) {
    json_.begin_object().field("label", report::printable(format("{} {}", process.pid, process.command_line())));
    json_.field("durationNs", duration_of(process)).key("timelines").begin_array();
    write_timeline("Heap", process.timeline);
    write_timeline("Mapped", process.mapped_timeline);
    write_timeline("Resident", process.resident_timeline);
    json_.end_array();
    json_.key("boxes").begin_array();
    write_boxes(flame_tree(process));
    json_.end_array().end_object();
  }

  // The root is first, and a caller comes before those it calls.
  std::vector<Box> flame_tree(const Process& process) {
    std::vector<Box> boxes(1);
    std::unordered_map<std::uint64_t, std::uint32_t> by_caller_and_frame;
    const auto descend = [&](std::uint32_t caller, int frame) {
      const std::uint64_t key = std::uint64_t{caller} << 32 | static_cast<std::uint32_t>(frame);
      const auto [place, is_new] = by_caller_and_frame.try_emplace(key, boxes.size());
      if (is_new) boxes.push_back({caller, frame});
      return place->second;
    };
    for (const auto* sites : {&process.sites, &process.mapping_sites}) {
      for (const Site& site : *sites) {
        const auto stack = shown_stack(profile_, site);
        std::uint32_t box = stack.empty() ? descend(0, -1) : 0;
        for (std::size_t i = stack.size(); i-- > 0;) box = descend(box, frame_of(stack[i]));
        for (std::size_t i = 0; i < std::size(kMeasures); ++i) {
          if (&kMeasures[i].sites_of(process) == sites)
            boxes[box].amounts[i] += std::max<std::int64_t>(kMeasures[i].of(site.usage), 0);
        }
      }
    }
    for (std::size_t box = boxes.size(); box-- > 1;) {
      for (std::size_t i = 0; i < std::size(kMeasures); ++i)
        boxes[boxes[box].caller].amounts[i] += boxes[box].amounts[i];
    }
    return boxes;
  }

  // Boxes too small to see, even zoomed in, would make up most of the page. Their callers still count them.
  void write_boxes(const std::vector<Box>& boxes) {
    std::vector<std::uint32_t> written_as(boxes.size());
    std::uint32_t written = 0;
    for (std::size_t i = 0; i < boxes.size(); ++i) {
      const Box& box = boxes[i];
      const auto is_too_small = [](std::uint64_t amount, std::uint64_t all) { return amount <= all / 10'000; };
      if (i > 0 && std::ranges::equal(box.amounts, boxes[0].amounts, is_too_small)) continue;
      written_as[i] = written++;
      json_.begin_array().value(written_as[box.caller]).value(box.frame);
      for (const std::uint64_t amount : box.amounts) json_.value(amount);
      json_.end_array();
    }
  }

  // A function is one box, whichever of its lines made the call.
  int frame_of(std::uint32_t index) {
    int& frame = frame_of_location_[index];
    if (frame >= 0) return frame;
    const Location& location = profile_.locations[index];
    const std::string name = location.function.empty() ? function_label(location) : location.function;
    const auto [place, is_new] = frame_of_name_.try_emplace(name + '\0' + location.module, frames_.size());
    if (is_new) frames_.push_back(&location);
    return frame = place->second;
  }

  const Profile& profile_;
  std::string text_;
  report::JsonWriter json_{text_};
  std::vector<const Location*> frames_;
  std::vector<int> frame_of_location_;
  std::map<std::string, int> frame_of_name_;
};

std::string callers_text(const Profile& profile, const CallSite& site, const SiteList& list) {
  const std::vector<Branch> branches = branches_of(profile, site.paths, list.order);
  if (branches.empty()) return {};
  std::string largest = function_label(*branches[0].caller);
  if (branches[0].paths.size() == site.paths.size()) return largest;
  return format("{} of it from {}", list.bytes_text(branches[0].usage), largest);
}

void add_sites(report::HtmlPage& page, const Blame& blame, const SiteList& list) {
  const std::vector<CallSite> sites = call_sites(blame, list.order);
  if (sites.empty()) return;
  report::Table table(
      {{"Size", Align::kRight}, {"", Align::kRight}, {"Call site"}, {"Place"}, {"In"}, {"Called from"}});
  Usage rest;
  for (std::size_t i = 0; i < sites.size(); ++i) {
    const CallSite& site = sites[i];
    if (i < kMostRows) {
      table.add_row({list.bytes_text(site.usage), list.count_text(site.usage), site.function, site.place, site.callee,
                     callers_text(blame.profile(), site, list)});
    } else {
      rest += site.usage;
    }
  }
  if (sites.size() > kMostRows) {
    table.add_row(
        {list.bytes_text(rest), list.count_text(rest), report::count_of(sites.size() - kMostRows, "more call site")});
  }
  page.add_heading(list.heading);
  page.add_table(table.without_blank_columns());
}

void add_list(report::HtmlPage& page, const std::vector<std::string>& items) {
  page.add_markup("<ul>\n");
  for (const std::string& item : items) page.add_markup(format("<li>{}</li>\n", report::escape_html(item)));
  page.add_markup("</ul>\n");
}

}  // namespace

std::string html_report(const Profile& profile, const BlameRules& rules) {
  const Totals totals = profile.totals();
  const Blame blame(profile, rules);
  report::HtmlPage page("Memory use", profile.subject);
  std::vector<report::Figure> figures = {{format_byte_size(totals.peak_bytes), "Peak of the heap"},
                                         {format_byte_size(totals.allocated_bytes), "Allocated"},
                                         {grouped(totals.allocations), "Allocations"},
                                         {grouped(totals.frees), "Frees"},
                                         {format_byte_size(totals.live_bytes()), live_heading(profile)}};
  if (totals.peak_rss_bytes > 0)
    figures.insert(figures.begin(), {format_byte_size(totals.peak_rss_bytes), "Peak resident set"});
  page.add_figures(figures);
  add_list(page, further_facts(profile));
  page.add_markup(kChartsMarkup);
  if (const Process* const process = resident_process(profile)) {
    page.add_heading(profile.processes.size() > 1 ? format("Resident at the peak of process {}", process->pid)
                                                  : "Resident at the peak");
    page.add_table(resident_table(blame, *process, 2 * kMostRows));
  }
  for (const SiteList& list : site_lists(profile)) add_sites(page, blame, list);
  if (profile.processes.size() > 1) {
    page.add_heading("Processes");
    page.add_table(process_table(profile, kMostProcesses));
  }
  page.add_heading("Not seen");
  add_list(page, profile.not_seen);
  page.add_data("heap", PageData(profile).json());
  page.add_style(kPageStyle);
  page.add_script(kPageScript);
  return page.html();
}

}  // namespace thimble::heap
