// The files of the camera service.
#include <cctype>

#include "base/error.h"
#include "fuzz/targets.h"

#ifdef THIMBLE_HAS_WATCH
#include "watch/config/allow_list.h"
#include "watch/config/config.h"
#endif

namespace thimble::fuzz {

#ifdef THIMBLE_HAS_WATCH
namespace {

// Settings name files that are then read, and those must be the fuzzer's own. A slash is let through only inside a
// name, or in an address after its scheme.
bool may_leave_its_folder(std::string_view text) {
  const auto is_letter = [&](std::size_t at) {
    return at < text.size() && std::isalnum(static_cast<unsigned char>(text[at])) != 0;
  };
  for (std::size_t at = text.find('/'); at != std::string_view::npos; at = text.find('/', at + 1)) {
    if (at >= 2 && text.substr(at - 1, 3) == "://" && is_letter(at - 2)) {
      ++at;
    } else if (!is_letter(at - 1)) {
      return true;
    }
  }
  return text.find("\\x2") != std::string_view::npos || text.find("002") != std::string_view::npos;
}

}  // namespace

void watch_settings(std::string_view input) {
  if (may_leave_its_folder(input)) return;
  as_file("sesame\n", "secret.txt");
  try {
    watch::parse_config(input, as_file(input, "watch.yaml"));
  } catch (const Error& error) {
    const bool tells_secret = std::string_view(error.what()).find("sesame") != std::string_view::npos;
    THIMBLE_CHECK(!tells_secret || input.find("sesame") != std::string_view::npos);
    throw;
  }
}

// The first byte chooses the order of dates.
void allow_list(std::string_view input) {
  if (input.empty()) return;
  const watch::AllowList list(input.substr(1), static_cast<watch::DateOrder>(static_cast<unsigned char>(input[0]) % 3));
  constexpr double kNoonIn2027 = 1'800'014'400;
  THIMBLE_CHECK(!list.judge("", watch::AllowList::kMostForgiven, kNoonIn2027).is_listed);
  for (int forgiven = 0; forgiven <= watch::AllowList::kMostForgiven; ++forgiven) {
    const watch::Verdict verdict = list.judge("TH482MB", forgiven, kNoonIn2027);
    THIMBLE_CHECK(!verdict.is_listed || !verdict.entry.empty());
  }
}
#else
void watch_settings(std::string_view /*input*/) { fail("watch is not built"); }
void allow_list(std::string_view /*input*/) { fail("watch is not built"); }
#endif

}  // namespace thimble::fuzz
