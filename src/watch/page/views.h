// The service's state as the page, Prometheus and a health check read it.
#pragma once

#include <span>
#include <string>

#include "base/function_ref.h"
#include "vision/letterbox.h"
#include "watch/board.h"
#include "watch/outputs/post_office.h"
#include "watch/scene/subjects.h"

namespace thimble::watch {

std::string layout_as_json(const Layout& layout);
// Those in view, with their boxes in fractions and their widths in pixels.
std::string subjects_as_json(std::span<const Subject> subjects, vision::Size frame,
                             FunctionRef<std::string(int)> label);

// These lock the board.
std::string status_as_json(Board& board, const PostOffice& post);
std::string metrics_text(Board& board, const PostOffice& post);
// Every camera sends frames, every output works, the list is its file's, and the frame loop turns.
bool is_healthy(Board& board, const PostOffice& post);

}  // namespace thimble::watch
