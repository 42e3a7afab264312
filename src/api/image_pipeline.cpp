#include "thimble/experimental/image_pipeline.h"

#include "api/conversions.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/function_ref.h"
#include "base/naming.h"
#include "base/paths.h"
#include "media/picture.h"
#include "media/picture_writer.h"
#include "media/scratch_file.h"
#include "ops/built_graph.h"
#include "ops/float_rows.h"
#include "passes/fold.h"
#include "program/lower.h"
#include "tasks/session.h"
#include "vision/letterbox_rows.h"

namespace thimble::experimental {
namespace {

using RowFunction = FunctionRef<void(int y, std::span<const float> row)>;

// A run flushes subnormals, which the user's function must not notice.
class RowForwarder final : public engine::RowSink {
 public:
  explicit RowForwarder(RowFunction function) : function_(function) {}
  void take(int y, std::span<const float> row) override {
    const FloatModeScope as_before_the_run(callers_mode_);
    function_(y, row);
  }

 private:
  RowFunction function_;
  const FloatMode callers_mode_ = FloatMode::current();
};

template <class Action>
auto naming(const std::string& path, Action action) {
  try {
    return action();
  } catch (const Error&) {
    rethrow_naming(path);
  }
}

// A picture that is decoded only once its cost is known to fit.
class Source : public RowSource {
 public:
  virtual std::size_t buffer_bytes() const = 0;
};

class ViewSource final : public Source {
 public:
  explicit ViewSource(const PixelView& view) : rows_(vision::checked_view(view)) {}

  int width() const override { return rows_.width(); }
  int height() const override { return rows_.height(); }
  std::size_t buffer_bytes() const override { return 3 * static_cast<std::size_t>(width()); }
  const std::uint8_t* row(int y) override { return rows_.row(y); }

 private:
  vision::ViewRows rows_;
};

class FileSource final : public Source {
 public:
  FileSource(const std::string& path, std::string scratch_folder)
      : path_(path),
        scratch_folder_(std::move(scratch_folder)),
        picture_(naming(path, [&] { return media::Picture(path); })) {}

  int width() const override { return picture_.size().width; }
  int height() const override { return picture_.size().height; }
  std::size_t buffer_bytes() const override { return picture_.full_decoding_bytes(); }

  const std::uint8_t* row(int y) override {
    return naming(path_, [&] {
      if (!rows_) rows_ = picture_.full_rows(scratch_folder_);
      return rows_->row(y);
    });
  }

 private:
  const std::string& path_;
  std::string scratch_folder_;
  media::Picture picture_;
  std::unique_ptr<RowSource> rows_;
};

media::PictureFormat format_of(const std::string& path) {
  const std::string extension = lower_case_extension(path);
  if (extension == "png") return media::PictureFormat::png;
  if (extension == "jpg" || extension == "jpeg") return media::PictureFormat::jpeg;
  fail("cannot write {}: its name must end in .png, .jpg or .jpeg", path);
}

constexpr program::Boundary kPictureToRows{
    .picture = program::Normalisation(), .result = program::Boundary::Result::rows, .picture_is_nchw = true};

}  // namespace

struct ImagePipeline::State {
  State(const Image& image, const Resources& resources, Device device)
      : session(tasks::open_context(api::settings_of(resources, Precision::full, device)),
                model::make_network("the image pipeline", Image::Graph::ending_at(image))),
        codecs_claim(session.context().ledger(), "decoding and encoding", budget::Hold::standing),
        input(session.network().graph.tensor(session.network().graph.inputs[0].tensor).shape),
        result{image.width(), image.height()},
        channels(image.channels()) {
    session.adopt({&input, 1},
                  program::lower(passes::specialise(session.network().graph, {&input, 1}), nullptr, kPictureToRows));
  }

  void prepare(const Source& source, std::size_t encoding_bytes) {
    if (source.width() != input[3] || source.height() != input[2]) {
      fail("the picture is {} x {}, and the pipeline was built for {} x {}", source.width(), source.height(), input[3],
           input[2]);
    }
    codecs_claim.resize(source.buffer_bytes() + encoding_bytes);
    session.prepare();
  }

  void run(Source& source, RowFunction function) {
    prepare(source, 0);
    RowForwarder sink(function);
    session.run({.picture = &source, .rows = &sink});
  }

  void write(Source& source, const std::string& path) {
    if (channels != 1 && channels != 3) fail("cannot write {}: the result has {} channels, not 1 or 3", path, channels);
    const media::PictureFormat format = format_of(path);
    const std::size_t row_bytes = static_cast<std::size_t>(result.width) * channels;
    prepare(source, media::writing_bytes(format, result.width) + row_bytes);
    media::PictureWriter writer(format, path, result.width, result.height, channels);
    std::vector<std::uint8_t> samples(row_bytes);
    const auto write_row = [&](int /*y*/, std::span<const float> row) {
      ops::narrow_row(samples.data(), row.data(), std::ssize(row));
      writer.write_row(samples.data());
    };
    RowForwarder sink(write_row);
    session.run({.picture = &source, .rows = &sink});
    writer.commit();
  }

  tasks::Session session;
  budget::Claim codecs_claim;
  const graph::Shape input;
  const Size result;
  const int channels;
};

Size picture_size(const std::string& path) {
  const FileSource source(path, {});
  return {source.width(), source.height()};
}

ImagePipeline::ImagePipeline(const Image& result, const Resources& resources)
    : ImagePipeline(result, resources, Device::cpu) {}

ImagePipeline::ImagePipeline(const Image& result, const Resources& resources, Device device)
    : state_(std::make_unique<State>(result, resources, device)) {}

ImagePipeline::ImagePipeline(ImagePipeline&&) noexcept = default;
ImagePipeline& ImagePipeline::operator=(ImagePipeline&&) noexcept = default;
ImagePipeline::~ImagePipeline() = default;

void ImagePipeline::run(const PixelView& input, const RowHandler& handler) {
  ViewSource source(input);
  state_->run(source, handler);
}

void ImagePipeline::run(const std::string& input_path, const RowHandler& handler) {
  FileSource source(input_path, media::scratch_folder());
  state_->run(source, handler);
}

void ImagePipeline::write(const PixelView& input, const std::string& output_path) {
  ViewSource source(input);
  state_->write(source, output_path);
}

void ImagePipeline::write(const std::string& input_path, const std::string& output_path) {
  // Beside the result there is room for a picture that must be turned, while /tmp is often in memory.
  FileSource source(input_path, output_path.substr(0, output_path.size() - file_name(output_path).size()) + ".");
  state_->write(source, output_path);
}

}  // namespace thimble::experimental
