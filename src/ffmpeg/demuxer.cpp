#include "ffmpeg/demuxer.h"

#include "base/error.h"

namespace thimble::ffmpeg {
namespace {

using Clock = std::chrono::steady_clock;

// Left out are playlists, which would open other files and addresses, and formats that take any text for video.
constexpr const char* kFileFormats =
    "asf,avi,dhav,dv,flv,gif,h264,hevc,ivf,m4v,matroska,mjpeg,mov,mpeg,mpegts,mpegvideo,mxf,nut,obu,ogg,yuv4mpegpipe,"
    "bmp_pipe,tiff_pipe,webp_pipe";

// The time for telling a camera that the session is over. Many allow only a few at once, and keep silent ones open.
constexpr double kClosingSeconds = 0.2;

// A key frame comes in one burst, and what the socket cannot hold is lost.
constexpr const char* kUdpBufferBytes = "2097152";

bool is_denial(int code) { return code == AVERROR_HTTP_UNAUTHORIZED || code == AVERROR_HTTP_FORBIDDEN; }

// Whether a failure over TCP could mean that the camera offers only UDP.
bool may_suit_udp(int code) {
  return code < 0 && !is_denial(code) && code != AVERROR_HTTP_NOT_FOUND && code != AVERROR_EXIT &&
         code != AVERROR(ECONNREFUSED);
}

bool is_video(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO && (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

// Null for a format whose streams show only as their packets come.
AVStream* first_video_stream(const AVFormatContext& input) {
  for (unsigned index = 0; index < input.nb_streams; ++index) {
    if (is_video(*input.streams[index])) return input.streams[index];
  }
  return nullptr;
}

}  // namespace

Demuxer::Demuxer(const video::DecoderSettings& settings) : settings_(settings) {
  if (settings.is_live) {
    open_camera();
  } else {
    open_file();
  }
  stream_ = first_video_stream(*input_);
}

Demuxer::~Demuxer() {
  is_closing_ = true;
  set_deadline_in(kClosingSeconds);
  avformat_close_input(&input_);
}

void Demuxer::open_file() {
  // FFmpeg would take "a:b" for a protocol and "%d.bmp" for a sequence of files. The prefix prevents the first, and
  // keeping the name from avformat_open_input() the second.
  AVIOContext* file = nullptr;
  check(avio_open(&file, ("file:" + settings_.address).c_str(), AVIO_FLAG_READ), "open the file");
  file_.reset(file);
  if (avio_size(file) == 0) fail("the file is empty");
  Options options;
  options.set("format_whitelist", kFileFormats);
  options.set("protocol_whitelist", "file");
  input_ = allocated(avformat_alloc_context());
  input_->pb = file;
  const int code = avformat_open_input(&input_, "", nullptr, options.get());
  if (code == AVERROR_INVALIDDATA || code == AVERROR(EINVAL) || code == AVERROR_EOF) {
    fail_unsupported("this is not a video or picture of a known format, or its header is damaged or was never written");
  }
  check(code, "read the file");
}

void Demuxer::open_camera() {
  const bool may_choose = settings_.transport.empty();
  int code = try_camera(may_choose ? "tcp" : settings_.transport.c_str());
  if (may_choose && may_suit_udp(code) && Clock::now() < deadline_) code = try_camera("udp");
  if (code >= 0) return;
  if (is_denial(code)) throw video::Outcome{video::Status::denied, "the camera refused the user name or password"};
  if (code == AVERROR_HTTP_NOT_FOUND) fail("the camera has no stream at this path");
  if (Clock::now() >= deadline_) fail("the camera did not answer within {} s", settings_.timeout_seconds);
  check(code, "connect");
}

int Demuxer::try_camera(const char* transport) {
  Options options;
  options.set("rtsp_transport", transport);
  options.set("allowed_media_types", "video");
  options.set("buffer_size", kUdpBufferBytes);
  input_ = allocated(avformat_alloc_context());
  input_->interrupt_callback = {should_give_up, this};
  set_deadline_in(settings_.timeout_seconds);
  return avformat_open_input(&input_, settings_.address.c_str(), av_find_input_format("rtsp"), options.get());
}

void Demuxer::set_deadline_in(double seconds) {
  deadline_ = Clock::now() + std::chrono::duration_cast<Clock::duration>(std::chrono::duration<double>(seconds));
}

int Demuxer::should_give_up(void* self) {
  const auto& demuxer = *static_cast<const Demuxer*>(self);
  return Clock::now() >= demuxer.deadline_ || (demuxer.is_stopped() && !demuxer.is_closing_);
}

bool Demuxer::read(AVPacket& packet) {
  set_deadline_in(settings_.timeout_seconds);
  while (!is_stopped()) {
    av_packet_unref(&packet);
    const int code = av_read_frame(input_, &packet);
    if (code >= 0) {
      AVStream* owner = input_->streams[packet.stream_index];
      if (stream_ == nullptr && is_video(*owner)) stream_ = owner;
      if (owner == stream_) return true;
      if (stream_ != nullptr) owner->discard = AVDISCARD_ALL;
    }
    if (settings_.is_live && Clock::now() >= deadline_) fail("no video came for {} s", settings_.timeout_seconds);
    if (code == AVERROR_EOF) break;
    if (code != AVERROR(EAGAIN) && code != AVERROR_EXIT) check(code, "read on");
  }
  return false;
}

bool Demuxer::is_still() const { return std::string_view(input_->iformat->name).ends_with("_pipe"); }

void Demuxer::require_whole() const {
  if (!file_ || stream_ == nullptr) return;
  const AVIndexEntry* last = avformat_index_get_entry(stream_, avformat_index_get_entries_count(stream_) - 1);
  const std::int64_t size = avio_size(file_.get());
  if (last != nullptr && size > 0 && last->pos + last->size > size) {
    fail("the file is cut short: it has {} bytes, and its last frame ends at byte {}", size, last->pos + last->size);
  }
}

}  // namespace thimble::ffmpeg
