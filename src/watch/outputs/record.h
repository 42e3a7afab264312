// The events and their pictures, in one SQLite file. Each event is a transaction that is synced to the disk, so after a
// power cut it is there whole or not at all. docs/watch.md has the schema.
#pragma once

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>

#include "watch/config/config.h"
#include "watch/outputs/outbox.h"

struct sqlite3;

namespace thimble::watch {

// What is empty or 0 does not narrow the search.
struct Search {
  std::string words;  // A part of the plate, the name or the label.
  std::string camera;
  std::string event;
  double from_unix_seconds = 0;
  double until_unix_seconds = 0;
  std::int64_t before_number = 0;  // For the next page. Results come newest first.
};

// For any number of threads. Failures throw Error.
class Record {
 public:
  static constexpr int kSchemaVersion = 1;
  static constexpr std::size_t kMemoryBytes = std::size_t{1536} * 1024;

  enum class Access { read, write };

  // Throws if the file is something else, or a later release's. A full disk is no reason not to start.
  Record(RecordConfig config, Access access);

  // Adding an event again changes nothing.
  void add(const Event& event);
  // Erases the oldest events, as far as they are past the time or the size.
  void trim();

  // An array of the events, each with its `number` and whether it has `pictures`.
  std::string search_as_json(const Search& search, int most);
  static std::string csv_heading();
  // The next rows, or nothing after the last. It moves `search` on.
  std::string next_csv_rows(Search& search);
  // Empty if there is none.
  std::string picture(std::int64_t number, bool is_detail);

 private:
  class Statement;

  void execute(const char* sql);
  std::int64_t number_from(const char* sql);
  bool has_schema();
  void make_schema();
  Statement select(std::string_view columns, const Search& search, int most);

  const RecordConfig config_;
  std::mutex mutex_;
  std::unique_ptr<sqlite3, int (*)(sqlite3*)> database_;
  bool is_ready_ = false;
};

std::unique_ptr<Sink> make_record_sink(std::shared_ptr<Record> record);

}  // namespace thimble::watch
