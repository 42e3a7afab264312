// Frames from a file or a camera.
#include <nanobind/stl/optional.h>

#include <optional>

#include "python/binding.h"
#include "streams/own_feed.h"

namespace thimble::python {
namespace {

using streams::KeptFrame;
using streams::OwnFeed;

class Feed {
 public:
  Feed(const nb::bytes& address, std::size_t budget_bytes, int stride, double timeout_seconds,
       std::optional<int> retries, const nb::bytes& transport, const nb::bytes& hardware, const nb::bytes& matrix,
       const nb::bytes& range, const nb::bytes& ca_file, double poll_seconds, bool gates, float sensitivity,
       double heartbeat_seconds, double hold_seconds, const nb::bytes& decoder)
      : feed_([&, source = streams::source_at(string_of(address)),
               options = streams::VideoOptions{.stride = stride,
                                               .timeout_seconds = timeout_seconds,
                                               .retries = retries,
                                               .transport = string_of(transport),
                                               .hardware = string_of(hardware),
                                               .decoder = string_of(decoder),
                                               .colour_matrix = string_of(matrix),
                                               .colour_range = string_of(range),
                                               .ca_file = string_of(ca_file),
                                               .poll_seconds = poll_seconds,
                                               .gates_on_motion = gates,
                                               .motion = {sensitivity, heartbeat_seconds, hold_seconds}}] {
          return new OwnFeed({source}, options, budget_bytes);
        }) {}

  bool is_urgent() const { return feed_.fixed_part().is_urgent(); }

  nb::tuple facts() const {
    return nb::make_tuple(feed_.fixed_part().stated_rate(), feed_.fixed_part().stated_length());
  }

  // A frame or None, a warning, and whether the feed is over. With neither of the first two, nothing has happened yet.
  nb::tuple next(bool is_unsettled) {
    bool is_over = false;
    std::optional<streams::Event> event = feed_.use([&](OwnFeed& feed) {
      feed.set_unsettled(0, is_unsettled);
      std::optional<streams::Event> next = feed.next();
      is_over = feed.is_over();
      return next;
    });
    if (!event) return nb::make_tuple(nb::none(), "", is_over);
    if (event->error) std::rethrow_exception(event->error);
    const nb::object frame = event->frame ? nb::cast(OwnFeed::keep(*event)) : nb::none();
    return nb::make_tuple(frame, text(event->warning), is_over);
  }

  void close() {
    feed_.use([](OwnFeed& feed) { feed.close(); });
  }

 private:
  Exclusive<OwnFeed> feed_;
};

nb::tuple facts_of(const KeptFrame& kept) {
  const video::Frame& frame = *kept.decoded;
  return nb::make_tuple(frame.number, kept.time(), frame.size().width, frame.size().height, frame.dropped,
                        frame.pixel_aspect(), frame.is_still, kept.still_seconds);
}

nb::object rgb_of(const KeptFrame& frame) {
  std::vector<std::uint8_t> samples;
  {
    const WithoutGil released;
    samples = frame.rgb();
  }
  return array_of(std::move(samples));
}

}  // namespace

void define_video(nb::module_& module) {
  nb::class_<KeptFrame>(module, "Frame").def("facts", facts_of).def("rgb", rgb_of);
  nb::class_<Feed>(module, "Feed")
      .def(nb::init<const nb::bytes&, std::size_t, int, double, std::optional<int>, const nb::bytes&, const nb::bytes&,
                    const nb::bytes&, const nb::bytes&, const nb::bytes&, double, bool, float, double, double,
                    const nb::bytes&>(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none(), nb::arg(), nb::arg(), nb::arg(), nb::arg(),
           nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg())
      .def("is_urgent", &Feed::is_urgent)
      .def("facts", &Feed::facts)
      .def("next", &Feed::next)
      .def("close", &Feed::close);
}

}  // namespace thimble::python
