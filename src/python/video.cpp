// Frames from a file or a camera.
#include <nanobind/stl/optional.h>

#include <algorithm>
#include <chrono>
#include <new>
#include <optional>

#include "base/error.h"
#include "python/picture.h"
#include "video/cameras.h"
#include "video/frame_rows.h"

namespace thimble::python {
namespace {

// How long Ctrl-C or close() may have to wait.
constexpr std::chrono::milliseconds kPatience{100};

void require_within_budget(const video::Outcome& outcome, const video::Allowance& allowance) {
  if (outcome.status != video::Status::over_budget) return video::require(outcome);
  throw BudgetError(
      format("the stream does not fit the memory budget: it needs {}, and {} is allowed\n  {}",
             format_byte_size(outcome.needed_bytes), format_byte_size(allowance.total_bytes()), outcome.cause),
      outcome.needed_bytes);
}

struct Step {
  video::FramePtr frame;
  std::string trouble;  // Why a camera is being tried again, or that a file which has ended was damaged.
  bool is_over = false;
};

class Source {
 public:
  Source(const video::DecoderSettings& settings, const video::CameraPolicy& policy) : allowance_(*settings.allowance) {
    const auto make_decoder = [&plugin = video::load_plugin()](const video::DecoderSettings& each) {
      return std::unique_ptr<video::Decoder>(plugin.new_decoder(each));
    };
    if (settings.is_live) {
      camera_.emplace(std::vector{settings}, policy, make_decoder);
      return;
    }
    file_ = make_decoder(settings);
    if (!file_) throw std::bad_alloc();
  }

  Step next() {
    if (camera_) return next_from_camera();
    if (!file_) return {.is_over = true};
    Step step;
    require_within_budget(file_->next(step.frame), allowance_);
    step.is_over = !step.frame;
    if (step.is_over && file_->met_damage()) step.trouble = "it is damaged; frames may be wrong or missing";
    return step;
  }

  void close() {
    camera_.reset();
    file_.reset();
  }

 private:
  Step next_from_camera() {
    std::optional<video::CameraEvent> event = camera_->next(kPatience);
    if (!event) return {};
    if (event->kind == video::CameraEvent::Kind::given_up) require_within_budget(event->outcome, allowance_);
    return {std::move(event->frame), event->outcome.cause};
  }

  const video::Allowance& allowance_;
  std::unique_ptr<video::Decoder> file_;
  std::optional<video::Cameras> camera_;
};

class Stream {
 public:
  Stream(const nb::bytes& address, bool is_live, std::size_t budget_bytes, int stride, double timeout_seconds,
         std::optional<int> retries, const nb::bytes& transport, const nb::bytes& hardware)
      : allowance_(std::make_shared<video::Allowance>(budget_bytes > 0 ? budget_bytes : SIZE_MAX)),
        source_([&, settings = video::DecoderSettings{.address = string_of(address),
                                                      .is_live = is_live,
                                                      .transport = string_of(transport),
                                                      .hardware = string_of(hardware),
                                                      .timeout_seconds = timeout_seconds,
                                                      .allowance = allowance_.get()}] {
          return new Source(settings, {.stride = stride, .retries = retries});
        }) {}

  nb::tuple next() {
    Step step = source_.use([](Source& source) { return source.next(); });
    const nb::object frame = step.frame ? nb::cast(Frame{allowance_, std::move(step.frame)}) : nb::none();
    return nb::make_tuple(frame, text(step.trouble), step.is_over);
  }

  void close() {
    source_.use([](Source& source) { source.close(); });
  }

 private:
  const std::shared_ptr<video::Allowance> allowance_;
  Exclusive<Source> source_;
};

nb::tuple facts_of(const Frame& held) {
  const video::Frame& frame = *held.decoded;
  return nb::make_tuple(frame.number, frame.unix_seconds > 0 ? frame.unix_seconds : frame.seconds, frame.size().width,
                        frame.size().height, frame.dropped, frame.is_still);
}

nb::object rgb_of(const Frame& frame) {
  std::vector<std::uint8_t> samples;
  {
    const WithoutGil released;
    video::FrameRows rows(*frame.decoded);
    const std::size_t row_bytes = 3 * static_cast<std::size_t>(rows.width());
    samples.reserve(row_bytes * rows.height());
    for (int y = 0; y < rows.height(); ++y) {
      const std::uint8_t* row = rows.row(y);
      samples.insert(samples.end(), row, row + row_bytes);
    }
  }
  return array_of(std::move(samples));
}

}  // namespace

void define_video(nb::module_& module) {
  nb::class_<Frame>(module, "Frame").def("facts", facts_of).def("rgb", rgb_of);
  nb::class_<Stream>(module, "Stream")
      .def(nb::init<const nb::bytes&, bool, std::size_t, int, double, std::optional<int>, const nb::bytes&,
                    const nb::bytes&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg())
      .def("next", &Stream::next)
      .def("close", &Stream::close);
}

}  // namespace thimble::python
