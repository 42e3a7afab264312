#include "watch/outputs/record.h"

#include <fcntl.h>
#include <sqlite3.h>

#include <algorithm>

#include "base/error.h"
#include "base/file.h"
#include "report/csv.h"

namespace thimble::watch {
namespace {

constexpr std::int64_t kApplicationId = 0x74686D62;  // "thmb"
constexpr int kBusyMilliseconds = 1000;
constexpr int kRowsAtOnce = 100;
constexpr double kDaySeconds = 86400;

// Pictures have a table of their own, so that a search reads none of their pages.
constexpr char kSchema[] = R"(
  CREATE TABLE events (number INTEGER PRIMARY KEY AUTOINCREMENT, id TEXT NOT NULL UNIQUE, time REAL NOT NULL,
                       camera TEXT NOT NULL, event TEXT NOT NULL, json TEXT NOT NULL);
  CREATE INDEX events_by_time ON events (time);
  CREATE TABLE pictures (number INTEGER PRIMARY KEY REFERENCES events ON DELETE CASCADE, scene BLOB, detail BLOB);
)";

constexpr std::string_view kCsvColumns[] = {"time",    "camera", "event",  "text",   "text_confidence",
                                            "allowed", "listed", "entry",  "name",   "reason",
                                            "label",   "score",  "track",  "motion", "zone",
                                            "line",    "side",   "detail", "id"};

class RecordSink final : public Sink {
 public:
  explicit RecordSink(std::shared_ptr<Record> record) : record_(std::move(record)) {}

  void prepare() override {
    constexpr double kTrimSeconds = 1;
    if (Clock::now() < next_trim_) return;
    next_trim_ = after_seconds(kTrimSeconds);
    record_->trim();
  }

  // The record tells what was decided at the time, however late it is written.
  void send(const Event& event, bool /*is_stale*/, double /*seconds*/) override {
    record_->add(event);
    next_trim_ = {};
  }

  void close() override {
    try {
      record_->trim();
    } catch (const Error&) {
      return;  // The next start tries again.
    }
  }

 private:
  const std::shared_ptr<Record> record_;
  Clock::time_point next_trim_;
};

}  // namespace

class Record::Statement {
 public:
  Statement(const Record& record, const std::string& sql) : record_(record) {
    sqlite3_stmt* prepared = nullptr;
    check(sqlite3_prepare_v2(record.database_.get(), sql.c_str(), -1, &prepared, nullptr));
    statement_.reset(prepared);
  }

  // Text and blobs must outlive the statement.
  Statement& bind(std::string_view text) {
    return check(sqlite3_bind_text(statement_.get(), ++bound_, text.empty() ? "" : text.data(),
                                   static_cast<int>(text.size()), SQLITE_STATIC));
  }
  Statement& bind(double number) { return check(sqlite3_bind_double(statement_.get(), ++bound_, number)); }
  Statement& bind(std::int64_t number) { return check(sqlite3_bind_int64(statement_.get(), ++bound_, number)); }
  Statement& bind_blob(const std::string& bytes) {
    return check(
        sqlite3_bind_blob(statement_.get(), ++bound_, bytes.data(), static_cast<int>(bytes.size()), SQLITE_STATIC));
  }

  // Whether there is a row.
  bool step() {
    const int result = sqlite3_step(statement_.get());
    if (result != SQLITE_ROW && result != SQLITE_DONE) check(result);
    return result == SQLITE_ROW;
  }
  std::int64_t number(int column) const { return sqlite3_column_int64(statement_.get(), column); }
  std::string_view bytes(int column) const {
    const auto* data = static_cast<const char*>(sqlite3_column_blob(statement_.get(), column));
    return {data, static_cast<std::size_t>(sqlite3_column_bytes(statement_.get(), column))};
  }

 private:
  Statement& check(int result) {
    if (result != SQLITE_OK) fail("{}: {}", record_.config_.path, sqlite3_errmsg(record_.database_.get()));
    return *this;
  }

  const Record& record_;
  std::unique_ptr<sqlite3_stmt, decltype(&sqlite3_finalize)> statement_{nullptr, &sqlite3_finalize};
  int bound_ = 0;
};

Record::Record(RecordConfig config, Access access) : config_(std::move(config)), database_(nullptr, &sqlite3_close) {
  // Plates are personal data, and SQLite would let everyone read them.
  const int flags = access == Access::write ? O_RDWR | O_CREAT : O_RDONLY;
  if (FileDescriptor(open(config_.path.c_str(), flags | O_CLOEXEC, 0640)).get() < 0)
    fail_with_errno("open", config_.path);
  sqlite3_hard_heap_limit64(kMemoryBytes);
  sqlite3* opened = nullptr;
  // Even a reader may have to roll back what a power cut has left. A leading ./ keeps a name from being read as a URI.
  const std::string name = config_.path.starts_with('/') ? config_.path : "./" + config_.path;
  const int result = sqlite3_open_v2(name.c_str(), &opened, SQLITE_OPEN_READWRITE, nullptr);
  database_.reset(opened);
  if (result != SQLITE_OK) fail("{}: {}", config_.path, sqlite3_errstr(result));
  sqlite3_busy_timeout(opened, kBusyMilliseconds);
  execute("PRAGMA cache_size = -256; PRAGMA foreign_keys = ON; PRAGMA secure_delete = ON; PRAGMA synchronous = EXTRA");
  has_schema();
}

void Record::execute(const char* sql) {
  if (sqlite3_exec(database_.get(), sql, nullptr, nullptr, nullptr) != SQLITE_OK)
    fail("{}: {}", config_.path, sqlite3_errmsg(database_.get()));
}

std::int64_t Record::number_from(const char* sql) {
  Statement statement(*this, sql);
  return statement.step() ? statement.number(0) : 0;
}

bool Record::has_schema() {
  if (is_ready_ || number_from("SELECT count(*) FROM sqlite_master") == 0) return is_ready_;
  if (number_from("PRAGMA application_id") != kApplicationId) fail("{} is another program's database", config_.path);
  if (const std::int64_t version = number_from("PRAGMA user_version"); version != kSchemaVersion)
    fail("{} has version {} of the record, and this thimble reads version {}", config_.path, version, kSchemaVersion);
  is_ready_ = true;
  return true;
}

void Record::make_schema() {
  // A failed transaction may still be open.
  if (sqlite3_get_autocommit(database_.get()) == 0) execute("ROLLBACK");
  if (has_schema()) return;
  execute(
      format(
          "PRAGMA auto_vacuum = FULL; BEGIN IMMEDIATE; {} PRAGMA application_id = {}; PRAGMA user_version = {}; COMMIT",
          kSchema, kApplicationId, kSchemaVersion)
          .c_str());
}

void Record::add(const Event& event) {
  const std::lock_guard lock(mutex_);
  make_schema();
  const std::string json = to_json(event);
  try {
    execute("BEGIN IMMEDIATE");
    Statement(*this, "INSERT OR IGNORE INTO events (id, time, camera, event, json) VALUES (?, ?, ?, ?, ?)")
        .bind(event.id)
        .bind(event.unix_seconds)
        .bind(event.camera)
        .bind(event.name())
        .bind(json)
        .step();
    if (event.pictures && sqlite3_changes(database_.get()) > 0) {
      Statement(*this, "INSERT INTO pictures VALUES (last_insert_rowid(), ?, ?)")
          .bind_blob(event.pictures->scene)
          .bind_blob(event.pictures->detail)
          .step();
    }
    execute("COMMIT");
  } catch (const Error&) {
    sqlite3_exec(database_.get(), "ROLLBACK", nullptr, nullptr, nullptr);
    throw;
  }
}

void Record::trim() {
  // In small steps, since a step needs room for its journal, and the page waits for it.
  for (bool has_erased = true; has_erased;) {
    const std::lock_guard lock(mutex_);
    make_schema();
    const auto bytes = static_cast<std::uint64_t>(number_from("PRAGMA page_count") * number_from("PRAGMA page_size"));
    const bool is_too_large = bytes > config_.most_bytes;
    const double before = is_too_large ? 1e18 : unix_now() - config_.keep_days * kDaySeconds;
    // Asking first spares an idle disk the lock and the journal.
    if (!Statement(*this, "SELECT 1 FROM events WHERE time < ? LIMIT 1").bind(before).step()) return;
    Statement(*this,
              "DELETE FROM events WHERE number IN (SELECT number FROM events WHERE time < ? ORDER BY time LIMIT ?)")
        .bind(before)
        .bind(std::int64_t{is_too_large ? 1 : 16})
        .step();
    has_erased = sqlite3_changes(database_.get()) > 0;
  }
}

Record::Statement Record::select(std::string_view columns, const Search& search, int most) {
  Statement statement(*this, format(R"(
    SELECT number, {} FROM events
    WHERE number < ?1 AND time >= ?2 AND time < ?3 AND ?4 IN ('', camera) AND ?5 IN ('', event) AND (?6 = ''
      OR instr(replace(json_extract(json, '$.text'), 'O', '0'), replace(replace(replace(upper(?6), 'O', '0'), ' ', ''), '-', ''))
      OR instr(lower(json_extract(json, '$.name')), lower(?6)) OR instr(lower(json_extract(json, '$.label')), lower(?6)))
    ORDER BY number DESC LIMIT {})",
                                    columns, most));
  statement.bind(search.before_number > 0 ? search.before_number : INT64_MAX).bind(search.from_unix_seconds);
  statement.bind(search.until_unix_seconds > 0 ? search.until_unix_seconds : 1e18);
  statement.bind(search.camera).bind(search.event).bind(search.words);
  return statement;
}

std::string Record::search_as_json(const Search& search, int most) {
  const std::lock_guard lock(mutex_);
  if (!has_schema()) return "[]";
  Statement rows = select(
      "json_set(json, '$.number', number, '$.pictures', json(iif(EXISTS (SELECT 1 FROM pictures WHERE number = "
      "events.number), 'true', 'false')))",
      search, most);
  std::string json;
  while (rows.step()) json.append(json.empty() ? "" : ",").append(rows.bytes(1));
  return format("[{}]", json);
}

// With a byte-order mark, without which Excel garbles names.
std::string Record::csv_heading() {
  std::string text = "\xEF\xBB\xBF";
  report::CsvWriter csv(text);
  for (const std::string_view column : kCsvColumns) csv.cell(column);
  csv.end_row();
  return text;
}

std::string Record::next_csv_rows(Search& search) {
  const std::lock_guard lock(mutex_);
  std::string text;
  if (!has_schema()) return text;
  std::string columns;
  for (const std::string_view column : kCsvColumns) {
    const bool is_flag = column == "allowed" || column == "listed";
    columns +=
        format("{}{}(json, '$.{}')", columns.empty() ? "" : ", ", is_flag ? "json_type" : "json_extract", column);
  }
  report::CsvWriter csv(text);
  for (Statement rows = select(columns, search, kRowsAtOnce); rows.step(); csv.end_row()) {
    search.before_number = rows.number(0);
    for (int column = 1; column <= std::ssize(kCsvColumns); ++column) csv.cell(rows.bytes(column));
  }
  return text;
}

std::string Record::picture(std::int64_t number, bool is_detail) {
  const std::lock_guard lock(mutex_);
  if (!has_schema()) return {};
  Statement row(*this, format("SELECT {} FROM pictures WHERE number = ?", is_detail ? "detail" : "scene"));
  return row.bind(number).step() ? std::string(row.bytes(0)) : std::string();
}

std::unique_ptr<Sink> make_record_sink(std::shared_ptr<Record> record) {
  return std::make_unique<RecordSink>(std::move(record));
}

}  // namespace thimble::watch
