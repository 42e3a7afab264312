#include "ffmpeg/demuxer.h"

#include <sys/mman.h>

#include <algorithm>
#include <cmath>

#include "base/byte_size.h"
#include "base/error.h"
#include "base/file.h"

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

// FFmpeg notes where key frames lie as it reads, for seeking, and would let that list grow to a mebibyte.
constexpr unsigned kMostIndexBytes = 16 * kKiB;

bool was_logged(std::string_view start) { return last_error_logged_by_this_thread().starts_with(start); }

bool is_denial(int code) { return code == AVERROR_HTTP_UNAUTHORIZED || code == AVERROR_HTTP_FORBIDDEN; }

// Whether a failure over TCP could mean that the camera offers only UDP.
bool may_suit_udp(int code) {
  return code < 0 && !is_denial(code) && code != AVERROR_HTTP_NOT_FOUND && code != AVERROR_EXIT &&
         code != AVERROR(ECONNREFUSED);
}

bool is_video(const AVStream& stream) {
  return stream.codecpar->codec_type == AVMEDIA_TYPE_VIDEO && (stream.disposition & AV_DISPOSITION_ATTACHED_PIC) == 0;
}

// Null for FFmpeg to probe. It would take a run of JPEGs for one picture, unless a few of them are short. What a camera
// sends over HTTP has a few lines of text before each, which the same parser passes over.
const AVInputFormat* plain_format(AVIOContext& file) {
  char bytes[4] = {};
  avio_read(&file, reinterpret_cast<unsigned char*>(bytes), sizeof bytes);
  avio_seek(&file, 0, SEEK_SET);
  const std::string_view start(bytes, sizeof bytes);
  const bool is_jpeg = start.starts_with("\xFF\xD8\xFF") || start.starts_with("--") || start == "\r\n--";
  return is_jpeg ? av_find_input_format("mjpeg") : nullptr;
}

// Null for a format whose streams show only as their packets come.
AVStream* first_video_stream(const AVFormatContext& input) {
  for (unsigned index = 0; index < input.nb_streams; ++index) {
    if (is_video(*input.streams[index])) return input.streams[index];
  }
  return nullptr;
}

}  // namespace

Demuxer::Demuxer(const video::DecoderSettings& settings, const Account& account)
    : settings_(settings), account_(account) {
  if (settings.is_live) {
    open_camera();
  } else {
    open_file();
  }
  stream_ = first_video_stream(*input_);
  for (unsigned index = 0; stream_ != nullptr && index < input_->nb_streams; ++index) {
    if (input_->streams[index] != stream_) input_->streams[index]->discard = AVDISCARD_ALL;
  }
  input_->max_index_size = kMostIndexBytes;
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
  const AVIOInterruptCB interruption{should_give_up, this};
  check(avio_open2(&file, ("file:" + settings_.address).c_str(), AVIO_FLAG_READ, &interruption, nullptr),
        "open the file");
  file_.reset(file);
  if (avio_size(file) == 0) fail("the file is empty");
  Options options;
  options.set("format_whitelist", kFileFormats);
  options.set("protocol_whitelist", "file");
  input_ = allocated(avformat_alloc_context());
  input_->pb = file;
  const std::int64_t errors = errors_logged_by_this_thread();
  const int code = avformat_open_input(&input_, "", plain_format(*file), options.get());
  if (code < 0 && errors_logged_by_this_thread() != errors && was_logged("Picture size")) fail_for_size();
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
  if (code == AVERROR(EPROTONOSUPPORT) || (code == AVERROR_INVALIDDATA && was_logged("Nonmatching transport"))) {
    if (may_choose) fail("the camera offers its stream over neither TCP nor UDP");
    fail("the camera does not offer its stream over {}; try the other transport",
         settings_.transport == "tcp" ? "TCP" : "UDP");
  }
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
  const bool is_late = demuxer.settings_.is_live && Clock::now() >= demuxer.deadline_;
  return is_late || (demuxer.is_stopped() && !demuxer.is_closing_);
}

bool Demuxer::read(AVPacket& packet) {
  if (is_still()) return read_still(packet);
  set_deadline_in(settings_.timeout_seconds);
  while (true) {
    av_packet_unref(&packet);
    const int code = is_stopped() ? AVERROR_EXIT : av_read_frame(input_, &packet);
    if (is_stopped()) break;
    if (code >= 0) {
      AVStream* owner = input_->streams[packet.stream_index];
      if (stream_ == nullptr && is_video(*owner)) stream_ = owner;
      if (owner == stream_) {
        note_packet(packet.size);
        return true;
      }
      if (stream_ != nullptr) owner->discard = AVDISCARD_ALL;
    }
    if (settings_.is_live && Clock::now() >= deadline_) fail("no video came for {} s", settings_.timeout_seconds);
    extent_.is_whole = code == AVERROR_EOF;
    if (extent_.is_whole) break;
    if (code != AVERROR(EAGAIN) && code != AVERROR_EXIT) check(code, "read on");
  }
  av_packet_unref(&packet);
  return false;
}

// FFmpeg's parsers would gather the file piece by piece, and then copy it.
bool Demuxer::read_still(AVPacket& packet) {
  if (extent_.is_whole) return false;
  const std::int64_t bytes = avio_size(file_.get());
  if (bytes > INT32_MAX - AV_INPUT_BUFFER_PADDING_SIZE) fail("the picture's file is larger than the limit of 2 GiB");
  note_packet(bytes);
  extent_.is_whole = true;
  if (!reads_headers_only_) {
    check(static_cast<int>(avio_seek(file_.get(), 0, SEEK_SET)), "read the file");
    check(av_get_packet(file_.get(), &packet, static_cast<int>(bytes)), "read the file");
    return true;
  }
  // Decoders read a little beyond a packet's end, so the file is laid over a longer run of zeros.
  still_view_ = Pages(bytes + AV_INPUT_BUFFER_PADDING_SIZE);
  const InputFile file(settings_.address);
  if (mmap(still_view_.data(), bytes, PROT_READ, MAP_PRIVATE | MAP_FIXED, file.descriptor(), 0) == MAP_FAILED)
    fail_with_errno("map", "the file");
  packet.data = still_view_.as<std::uint8_t>();
  packet.size = static_cast<int>(bytes);
  packet.buf =
      allocated(av_buffer_create(packet.data, bytes, [](void*, std::uint8_t*) {}, nullptr, AV_BUFFER_FLAG_READONLY));
  return true;
}

void Demuxer::note_packet(std::size_t bytes) {
  has_parsed_ = has_parser();
  ++extent_.packets;
  extent_.largest_packet_bytes = std::max(extent_.largest_packet_bytes, bytes);
}

video::Extent Demuxer::extent() const {
  video::Extent extent = extent_;
  const int entries = file_ && stream_ != nullptr && !extent.is_whole ? avformat_index_get_entries_count(stream_) : 0;
  std::size_t largest = 0;
  for (int index = 0; index < entries; ++index)
    largest = std::max<std::size_t>(largest, avformat_index_get_entry(stream_, index)->size);
  // An index that is damaged may list a packet longer than the file.
  if (entries > 0) largest = std::min<std::size_t>(largest, std::max<std::int64_t>(avio_size(file_.get()), 0));
  extent.largest_packet_bytes = std::max(extent.largest_packet_bytes, largest);
  if (largest > 0 && entries == stream_->nb_frames && entries >= extent.packets) {
    extent.packets = entries;
    extent.is_whole = true;
  }
  return extent;
}

double Demuxer::stated_rate(AVRational codec_rate) const {
  for (const AVRational rate : {stream().avg_frame_rate, codec_rate}) {
    if (rate.num > 0 && rate.den > 0) return av_q2d(rate);
  }
  return 0;
}

std::int64_t Demuxer::stated_length(double rate) const {
  constexpr double kMostFrames = 1e15;
  if (settings_.is_live) return 0;
  if (stream().nb_frames > 0) return stream().nb_frames;
  const double seconds = stream().duration > 0 ? static_cast<double>(stream().duration) * av_q2d(stream().time_base)
                                               : static_cast<double>(input_->duration) / AV_TIME_BASE;
  return seconds > 0 ? std::llround(std::min(seconds * rate, kMostFrames)) : 0;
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
