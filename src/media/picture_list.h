// The pictures that a command line names, directly or by their folder.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace thimble::media {

// A folder may hold a hundred thousand pictures and the list counts towards the budget, so it keeps only the bare
// names, end to end.
class PictureList {
 public:
  // A file is taken as it is, to be judged when it is opened. A folder gives, in natural order ("2" before "10"),
  // what has a picture's extension or signature and is not hidden. Links to folders are not followed.
  // `takes_video` adds the extensions of videos. Returns the number added. Throws if a folder cannot be read;
  // with `warnings`, one below `source` gets a line there instead, and the rest are still listed.
  std::size_t add(const std::string& source, bool is_recursive, bool takes_video = false,
                  std::vector<std::string>* warnings = nullptr);

  std::size_t size() const { return entries_.size(); }
  std::string path(std::size_t index) const;
  std::string_view name(std::size_t index) const { return name(entries_[index]); }

  // Counts the other files of the folders, hidden ones aside. Empty if there were none.
  std::string describe_skipped(bool takes_video) const;

  // Gives back the room that growing left over.
  void shrink();

 private:
  struct Entry {
    std::uint32_t folder_offset;
    std::uint32_t name_offset;
  };

  std::uint32_t keep(std::string_view text);
  std::string_view name(Entry entry) const { return &text_[entry.name_offset]; }
  void add_folder(const std::string& folder, bool is_recursive, bool takes_video, std::vector<std::string>* warnings);

  std::string text_;  // Each name ends in a NUL.
  std::vector<Entry> entries_;
  std::size_t skipped_ = 0;
  std::string first_skipped_;
};

bool is_naturally_before(std::string_view a, std::string_view b);

}  // namespace thimble::media
