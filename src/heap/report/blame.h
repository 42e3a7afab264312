// Which frame of a stack is to answer for its memory.
//
// The innermost frames say how memory was taken, and not who wanted it: every cv::Mat comes from one line of OpenCV.
// So a stack is blamed on its innermost frame in the user's own code. If it has none, as on a library's thread, it is
// blamed on the innermost that is no allocator or wrapper of one.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "heap/profile/profile.h"

namespace thimble::heap {

// Patterns as in a shell. Those for code match a module or source file, by its path or its name alone.
struct BlameRules {
  std::vector<std::string> wrappers;   // Functions, by their short names.
  std::vector<std::string> own;        // Code that is the user's, although it is installed like a library.
  std::vector<std::string> libraries;  // Code that is not.
};

class Blame {
 public:
  enum class Role : std::uint8_t { kUnknown, kWrapper, kLibrary, kOwn };

  // Both must outlive it.
  Blame(const Profile& profile, const BlameRules& rules)
      : profile_(profile), rules_(rules), roles_(profile.locations.size()) {}

  const Profile& profile() const { return profile_; }
  Role role_of(std::uint32_t location) const;
  // An index into `stack`, which is not empty.
  std::size_t blamed_frame(std::span<const std::uint32_t> stack) const;

 private:
  const Profile& profile_;
  const BlameRules& rules_;
  mutable std::vector<Role> roles_;  // Worked out as they are needed.
};

}  // namespace thimble::heap
