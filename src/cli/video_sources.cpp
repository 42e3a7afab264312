#include "cli/video_sources.h"

#include <algorithm>
#include <atomic>
#include <new>
#include <vector>

#include "base/error.h"
#include "cli/command_line_signals.h"
#include "cli/output_names.h"
#include "cli/video_budget.h"
#include "media/source_kind.h"
#include "report/text.h"
#include "video/cameras.h"

namespace thimble::cli {
namespace {

constexpr std::chrono::milliseconds kSignalPatience{100};

constexpr auto kPrint = [](std::string_view text) { print(text); };

struct Watch {
  std::string name;
  std::string stem;
  std::unique_ptr<FrameHandler> handler;
  std::int64_t frames = 0;
  std::int64_t dropped = 0;
  std::string last_loss;  // Empty while frames come.
  bool is_over = false;
};

class SourceLoop {
 public:
  SourceLoop(const Batch& batch, const VideoOptions& options, pipeline::PictureRunner& runner,
             const SourceHandlers& handlers)
      : batch_(batch),
        options_(options),
        handlers_(handlers),
        uses_gpu_(runner.session().settings().accelerator != nullptr),
        output_names_(batch.pictures()),
        budget_(runner, handlers.handler_bytes * std::max<std::size_t>(batch.cameras().size(), 1)) {}

  int run() {
    status_ = batch_.run([this](const BatchItem& item, Print print_text) { process(item, print_text); });
    // For cameras, a signal is the usual way to end, and does not change the status.
    if (!is_stopping_ && !batch_.cameras().empty()) watch_cameras();
    return status_;
  }

 private:
  std::string decoding_hardware() {
    if (options_.hardware != "auto") return options_.hardware;
    if (uses_gpu_) return "cuda";
    // A driver's memory can be neither measured beforehand nor capped.
    return budget_.allowance().is_bounded() ? "none" : "auto";
  }

  video::DecoderSettings settings_for(const std::string& address, bool is_live) {
    return {.address = address,
            .is_live = is_live,
            .transport = options_.transport,
            .hardware = decoding_hardware(),
            .keeps_on_gpu = uses_gpu_,
            .timeout_seconds = options_.timeout_seconds,
            .stop = &is_stopping_,
            .allowance = &budget_.allowance()};
  }

  bool has_had_enough(std::int64_t frames) const { return options_.max_frames && frames >= *options_.max_frames; }

  // What a handler's encoder needs is known to the budget only as part of the allowance.
  void hand_over(FrameHandler& handler, const video::Frame& frame, Print print_text) const {
    try {
      handler.add_frame(frame, print_text);
    } catch (const video::AllowanceError& error) {
      budget_.require(error.outcome, false);
    }
  }

  void process(const BatchItem& item, Print print_text) {
    if (!item.is_video) {
      budget_.turn_to_pictures();
      return handlers_.process_picture(item, print_text);
    }
    budget_.turn_to_video();
    const auto handler =
        handlers_.open_video({item.source, output_names_.stem(item.index), false, budget_.allowance()});
    try {
      play(item, *handler, print_text);
    } catch (const Error&) {
      handler->finish(print_text);
      throw;
    }
    handler->finish(print_text);
  }

  void play(const BatchItem& item, FrameHandler& handler, Print print_text) {
    const std::unique_ptr<video::Decoder> decoder(video::load_plugin().new_decoder(settings_for(item.path, false)));
    if (!decoder) throw std::bad_alloc();
    for (std::int64_t handled = 0; !is_stopping_ && !has_had_enough(handled);) {
      video::FramePtr frame;
      budget_.require(decoder->next(frame), handlers_.records);
      if (!frame) break;
      if (frame->number % options_.stride != 0) continue;
      hand_over(handler, *frame, print_text);
      ++handled;
    }
    if (decoder->met_damage()) print_warning(format("{} is damaged; frames may be wrong or missing", item.source));
  }

  void watch_cameras() {
    const video::Plugin& plugin = video::load_plugin();
    budget_.turn_to_video();
    std::vector<Watch> watches;
    std::vector<video::DecoderSettings> settings;
    for (const std::string& address : batch_.cameras()) {
      settings.push_back(settings_for(address, true));
      Watch watch{media::without_secrets(address), format("camera-{}", settings.size())};
      watch.handler = handlers_.open_video({watch.name, watch.stem, true, budget_.allowance()});
      watches.push_back(std::move(watch));
    }
    video::Cameras cameras(std::move(settings), {.stride = options_.stride, .retries = options_.retries},
                           [&](const auto& each) { return std::unique_ptr<video::Decoder>(plugin.new_decoder(each)); });
    while (!is_stopping_ && !std::ranges::all_of(watches, &Watch::is_over)) {
      const std::optional<video::CameraEvent> event = cameras.next(kSignalPatience);
      if (!event) continue;
      Watch& watch = watches[event->camera];
      if (attempt(watch, [&] { handle(watch, *event); }) && !has_had_enough(watch.frames)) continue;
      cameras.stop(event->camera);
      end(watch);
    }
    for (Watch& watch : watches) {
      if (!watch.is_over) end(watch);
    }
  }

  bool attempt(const Watch& watch, FunctionRef<void()> work) {
    return batch_.attempt(watch.name, work, kPrint, status_);
  }

  void handle(Watch& watch, const video::CameraEvent& event) const {
    if (event.frame) {
      if (!watch.last_loss.empty()) print_note(format("{}: connected", watch.name));
      watch.last_loss.clear();
      watch.dropped = event.frame->dropped;
      ++watch.frames;
      return hand_over(*watch.handler, *event.frame, kPrint);
    }
    if (watch.last_loss.empty()) watch.handler->finish(kPrint);
    if (event.kind == video::CameraEvent::Kind::given_up) budget_.require(event.outcome, handlers_.records);
    // An outage of days is one line in the log.
    if (event.outcome.cause == watch.last_loss) return;
    watch.last_loss = event.outcome.cause;
    const bool is_over_budget = event.outcome.status == video::Status::over_budget;
    print_warning(format("{}: {}{}; trying again", watch.name, watch.last_loss,
                         is_over_budget ? ", which does not fit the budget" : ""));
  }

  void end(Watch& watch) {
    watch.is_over = true;
    attempt(watch, [&] { watch.handler->finish(kPrint); });
    if (watch.frames == 0) return;
    print_note(
        format("{}: looked at {}, and dropped {}", watch.name, report::count_of(watch.frames, "frame"), watch.dropped));
  }

  const std::atomic<bool>& is_stopping_ = defer_interruptions();
  const Batch& batch_;
  const VideoOptions& options_;
  const SourceHandlers& handlers_;
  const bool uses_gpu_;
  const OutputNames output_names_;
  VideoBudget budget_;
  int status_ = kSuccess;
};

}  // namespace

int run_sources(const Batch& batch, const VideoOptions& options, pipeline::PictureRunner& runner,
                const SourceHandlers& handlers) {
  return SourceLoop(batch, options, runner, handlers).run();
}

}  // namespace thimble::cli
