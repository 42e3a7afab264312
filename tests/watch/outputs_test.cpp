#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <atomic>

#include "base/format.h"
#include "support/errors.h"
#include "support/temporary_folder.h"
#include "watch/outputs/record.h"
#include "watch/outputs/sinks.h"

namespace thimble::watch {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr Log kSilent{[](std::string_view) {}, [](std::string_view) {}};

std::shared_ptr<Event> arrival(std::string id, double age_seconds = 0) {
  return std::make_shared<Event>(Event{.id = std::move(id),
                                       .camera = "gate",
                                       .unix_seconds = unix_now() - age_seconds,
                                       .captured = after_seconds(-age_seconds),
                                       .text = "AB1O2CD",
                                       .verdict = Verdict{true, "AB102CD", "=cmd|'x'; $(touch pwned) {id}", "exact"}});
}

struct Destination {
  std::atomic<bool> is_up = false;
  std::vector<std::string> got;
};

class FlakySink final : public Sink {
 public:
  explicit FlakySink(Destination& destination) : destination_(destination) {}

  void send(const Event& event, bool is_stale, double /*seconds*/) override {
    if (!destination_.is_up) throw Error("it is down");
    destination_.got.push_back(event.id + (is_stale ? " stale" : ""));
  }

 private:
  Destination& destination_;
};

TEST(Outbox, AfterAnOutageWhatOpensComesFirstOrNotAtAll) {
  Destination destination;
  Outbox outbox("test", std::make_unique<FlakySink>(destination), {.fresh_seconds = 600}, kSilent);
  outbox.post(arrival("old note", 700));
  outbox.post(arrival("old opening", 700), /*opens=*/true);
  outbox.post(arrival("note"));
  outbox.post(arrival("opening"), /*opens=*/true);
  for (const std::int64_t failures = outbox.tally().failures; outbox.tally().failures < failures + 2;)
    std::this_thread::yield();
  destination.is_up = true;
  outbox.begin_closing();
  ASSERT_TRUE(outbox.finish(after_seconds(60)));
  EXPECT_THAT(destination.got, ElementsAre("opening", "old note stale", "note"));
  EXPECT_EQ(outbox.tally().dropped, 1);
}

TEST(Outbox, ADeadOutputHoldsOnlySoMany) {
  Destination destination;
  Outbox outbox("test", std::make_unique<FlakySink>(destination), {}, kSilent);
  for (std::size_t count = 0; count < 3 * Outbox::kMostEvents; ++count) outbox.post(arrival("note"));
  EXPECT_LE(outbox.tally().queued, Outbox::kMostEvents + 1);
  EXPECT_GE(outbox.tally().dropped, 2 * Outbox::kMostEvents - 1);
}

TEST(CommandOutput, GetsEachValueAsOneArgumentAndIsEndedIfItHangs) {
  const testing::TemporaryFolder folder;
  const auto shell = [&](const char* script) {
    return make_command({{"sh", "-c", script, folder.path("log"), "<{name}>"}, {false, true, true, true, false}});
  };
  shell(R"(printf '%s\n' "$1" > "$0"; cat >> "$0")")->send(*arrival("7"), false, 60);
  EXPECT_EQ(testing::read_file(folder.path("log")).substr(0, 50),
            "<=cmd|'x'; $(touch pwned) {id}>\n{\"event\":\"arrived\"");
  EXPECT_ERROR(shell("exit 3")->send(*arrival("7"), false, 60), "ended with status 3");
  EXPECT_THROW(shell("sleep 600")->send(*arrival("7"), false, 0.05), Rejection);
}

TEST(Record, KeepsEachEventOnceAndFindsItAndExportsItAsText) {
  const testing::TemporaryFolder folder;
  const RecordConfig config{folder.path("events.db")};
  const std::shared_ptr<Event> event = arrival("first");
  event->pictures = std::make_shared<Pictures>(Pictures{std::string("sce\0ne", 6), "detail"});
  Record(config, Record::Access::write).add(*event);
  Record record(config, Record::Access::write);
  record.add(*event);
  EXPECT_EQ(record.picture(1, /*is_detail=*/false), event->pictures->scene);
  EXPECT_THAT(record.search_as_json({.words = "b-102"}, 10), HasSubstr(R"("id":"first","number":1,"pictures":true}])"));
  for (const Search& none :
       {Search{.words = "' OR 1 --"}, {.words = "%"}, {.camera = "yard"}, {.from_unix_seconds = unix_now() + 9}})
    EXPECT_EQ(record.search_as_json(none, 10), "[]");
  Search all;
  EXPECT_THAT(record.next_csv_rows(all), HasSubstr(R"(,true,true,AB102CD,"'=cmd|'x'; $(touch pwned) {id}",exact,)"));
  EXPECT_EQ(record.next_csv_rows(all), "");
}

TEST(Record, ErasesWhatIsPastItsTimeOrSizeFromTheFileItself) {
  const testing::TemporaryFolder folder;
  const RecordConfig config{.path = folder.path("events.db"), .keep_days = 1, .most_bytes = 1 << 20};
  Record record(config, Record::Access::write);
  record.add(*arrival("of two days ago", 2 * 86400));
  record.add(*arrival("of today"));
  record.trim();
  EXPECT_THAT(testing::read_file(config.path), Not(HasSubstr("of two days ago")));
  EXPECT_THAT(testing::read_file(config.path), HasSubstr("of today"));
  for (int count = 0; count < 12; ++count) {
    const std::shared_ptr<Event> event = arrival(format("large {}", count));
    event->pictures = std::make_shared<Pictures>(Pictures{std::string(120'000, 'x'), ""});
    record.add(*event);
    record.trim();
  }
  const std::string file = testing::read_file(config.path);
  EXPECT_LE(file.size(), config.most_bytes);
  EXPECT_NE(file.find("large 5"), std::string::npos);
  EXPECT_EQ(file.find("of today"), std::string::npos);
}

TEST(Record, LeavesOtherFilesAlone) {
  const testing::TemporaryFolder folder;
  folder.write("notes.txt", "These are notes, and they are long enough to have had a database's header.");
  EXPECT_ERROR(Record({folder.path("notes.txt")}, Record::Access::write), "not a database");
  Record({folder.path("later.db")}, Record::Access::write).trim();
  std::string bytes = testing::read_file(folder.path("later.db"));
  bytes.at(63) = 2;  // The last byte of user_version.
  folder.write("later.db", bytes);
  EXPECT_ERROR(Record({folder.path("later.db")}, Record::Access::write), "has version 2");
}

}  // namespace
}  // namespace thimble::watch
