#include "video/fallback.h"

#include <atomic>
#include <mutex>
#include <new>

#include "base/error.h"
#include "base/function_ref.h"
#include "video/builds.h"

namespace thimble::video {
namespace {

constexpr char kLeanAlone[] = "; only the lean FFmpeg is in use, and the system's (thimble-video) reads more";

std::atomic<bool> is_system_loaded = false;
std::atomic<bool> is_system_charged = false;

const Plugin& lean_plugin() {
  static const void* const entry = load_plugin_entry(kLeanPlugin);
  return *static_cast<const Plugin*>(entry);
}

// False if `source` has no room for it. A library is never unloaded, so nothing is given back.
bool pay_for_system_plugin(const std::shared_ptr<Allowance>& source) {
  static std::mutex mutex;
  static std::unique_ptr<Allowance> paid;
  const std::lock_guard lock(mutex);
  if (is_system_loaded) return true;
  auto share = std::make_unique<Allowance>(source);
  if (!share->reserve(kSystemLoadingBytes)) return false;
  system_plugin();
  paid = std::move(share);
  return true;
}

class EitherDecoder final : public Decoder {
 public:
  explicit EitherDecoder(const DecoderSettings& settings) : settings_(settings) {}

  Outcome next(FramePtr& frame) noexcept override {
    if (is_chosen_) return decoder_->next(frame);
    return choose(false, [&] { return decoder_->next(frame); });
  }

  Outcome survey(std::size_t scan_bytes) noexcept override {
    return choose(true, [&] { return decoder_->survey(scan_bytes); });
  }

  bool met_damage() const noexcept override { return decoder_ && decoder_->met_damage(); }

 private:
  Outcome choose(bool is_survey, FunctionRef<Outcome()> first_call) noexcept {
    try {
      const bool has_system = may_fall_back_on_system_plugin();
      Outcome outcome{Status::unsupported, "the lean FFmpeg lacks this hardware decoder"};
      if (!has_system || !settings_.prefers_system_ffmpeg) outcome = start(lean_plugin(), first_call);
      if (outcome.status != Status::unsupported) return outcome;
      if (!has_system) return {outcome.status, outcome.cause + kLeanAlone};

      is_chosen_ = false;
      decoder_.reset();
      const bool must_pay = is_system_charged && !is_system_loaded && settings_.allowance->is_bounded();
      if (must_pay && (is_survey || !pay_for_system_plugin(settings_.allowance))) return await_system(outcome.cause);
      return start(system_plugin(), first_call);
    } catch (const std::exception& error) {
      return {Status::failed, error.what()};
    }
  }

  Outcome start(const Plugin& plugin, FunctionRef<Outcome()> first_call) {
    decoder_.reset(plugin.new_decoder(settings_));
    if (!decoder_) fail("out of memory");
    is_chosen_ = true;
    return first_call();
  }

  static Outcome await_system(const std::string& cause) {
    return {.status = Status::over_budget,
            .cause = format("{}; trying the system's FFmpeg in place of the lean one takes {} to load it", cause,
                            format_byte_size(kSystemLoadingBytes)),
            .need = {.ample_bytes = kSystemLoadingBytes, .is_known = false},
            .awaits_system_ffmpeg = true};
  }

  const DecoderSettings settings_;
  std::unique_ptr<Decoder> decoder_;
  bool is_chosen_ = false;
};

Decoder* new_either_decoder(const DecoderSettings& settings) noexcept {
  try {
    return new EitherDecoder(settings);
  } catch (const std::bad_alloc&) {
    return nullptr;
  }
}

}  // namespace

const Plugin& system_plugin() {
  static const void* const entry = load_plugin_entry(kSystemPlugin);
  is_system_loaded = true;
  return *static_cast<const Plugin*>(entry);
}

const Plugin& both_plugins() {
  static const Plugin both{lean_plugin().version, new_either_decoder, lean_plugin().new_encoder};
  return both;
}

void charge_for_system_plugin() { is_system_charged = true; }

}  // namespace thimble::video
