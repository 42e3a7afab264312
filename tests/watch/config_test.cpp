#include "watch/config/config.h"

#include <gtest/gtest.h>

#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble::watch {
namespace {

constexpr std::string_view kGate = "cameras:\n  gate:\n    source: rtsp://camera/stream\n    plates: {}\n";

class WatchConfig : public ::testing::Test {
 protected:
  Config parse(std::string_view more, std::string_view start = kGate) const {
    return parse_config(std::string(start).append(more), folder.path("watch.yaml"));
  }

  testing::TemporaryFolder folder;
};

TEST_F(WatchConfig, EachMistakeNamesItsLineAndTheNearestKey) {
  const std::pair<const char*, const char*> cases[] = {
      {"budgte: 56M", "watch.yaml: line 5: there is no key `budgte`; did you mean budget?"},
      {"    zone: {}", "line 5: there is no key `zone`; did you mean zones?"},
      {"budget: lots", "line 5: `budget`"},
      {"    zones: {lane: [[0, 0], [640, 0], [640, 480]]}", "not in pixels"},
      {"    zones: {lane: [[0, 0], [0.5, 0.5], [1, 1]]}", "encloses nothing"},
      {"    zones: {a/b: [[0, 0], [1, 0], [1, 1]]}", "cannot be a name"},
      {"    detect: {}", "line 2: `gate` needs either"},
      {"  gate: {}", "line 5: `gate` is already on line 2"},
      {"\tbudget: 1M", "line 5 is not valid YAML"},
      {"outputs:\n  relay: {command: [\"true\"]}", "line 6: `relay` is a command, so a rule must say when it runs"},
      {"outputs:\n  relay: {command: true; reboot}", "no shell reads it"},
      {"outputs:\n  relay: {command: [echo, {text}]}", "quote them"},
      {"outputs:\n  relay: {command: [echo, \"{plate}\"]}", "there is no {plate}"},
      {"outputs:\n  relay: {command: [./missing]}", "no program that can be run"},
      {"outputs:\n  home: {mqtt: \"mqtt://jo:pw@host\"}", "keys of their own"},
      {"outputs:\n  home: {mqtt: \"mqtt://host\"}\nrules:\n- when: {event: arived}\n  to: home",
       "line 8: `event` names \"arived\", and there is none such; did you mean arrived?"},
      {"outputs:\n  home: {mqtt: \"mqtt://host\"}\nrules:\n- when: {allowed: true}\n  to: home",
       "needs an `allow_list`"},
      {"page: {}", "`page` needs `key`"},
      {"page: {key: {env: THIMBLE_NO_SUCH_VARIABLE}}", "is empty or not set"},
      {"record: nowhere/events.db", "is no folder"},
  };
  for (const auto& [text, message] : cases) EXPECT_ERROR(parse(text), message);
  EXPECT_ERROR(parse("", ""), "needs `cameras`");
}

TEST_F(WatchConfig, SecretsComeFromFilesAndAreEncodedForAnAddress) {
  folder.write("password", "p@ss/w#rd\r\n");
  const Config config = parse("    user: admin\n    password: {file: password}\n");
  EXPECT_EQ(config.cameras.at(0).source, "rtsp://admin:p%40ss%2Fw%23rd@camera/stream");
}

TEST_F(WatchConfig, ARefusalNamesTheFileOfASecretAndNotItsText) {
  folder.write("hidden", "admin:sesame@camera/stream\n");
  EXPECT_ERROR(parse("    read_source: {file: hidden}\n"), "names the secret in hidden, which cannot be read");
  EXPECT_ERROR(parse("outputs:\n  relay: {command: [{file: hidden}]}\n"), "starts with the secret in hidden, which");
}

TEST_F(WatchConfig, ADecoderIsANameOrAList) {
  EXPECT_EQ(parse("    decoder: h264_nvmpi\n").cameras.at(0).video.decoder, "h264_nvmpi");
  EXPECT_EQ(parse("    decoder: [h264_nvmpi, h264]\n").cameras.at(0).video.decoder, "h264_nvmpi,h264");
}

TEST_F(WatchConfig, OnlyLayoutsGatesRulesAndTheListChangeWithoutAFreshStart) {
  const std::string same = parse("").fingerprint;
  EXPECT_EQ(parse("    lines: {door: [[0, 0], [1, 1]]}\n    motion: off # for now\n").fingerprint, same);
  EXPECT_NE(parse("    stride: 2\n").fingerprint, same);
  EXPECT_NE(parse("budget: 64M\n").fingerprint, same);
}

TEST(Rule, AllowsOnlyAListedArrival) {
  const Rule opening{.is_allowed = true};
  Event event{.verdict = Verdict{.is_listed = true}};
  EXPECT_TRUE(opening.matches(event));
  EXPECT_NE(to_json(event).find(R"("allowed":true)"), std::string::npos);
  EXPECT_EQ(to_json(event, /*is_stale=*/true).find(R"("allowed":true)"), std::string::npos);
  event.kind = EventKind::leaving;
  EXPECT_FALSE(opening.matches(event));
  EXPECT_FALSE(Rule{.is_allowed = false}.matches(event));
  EXPECT_TRUE(Rule{.is_listed = true}.matches(event));
}

}  // namespace
}  // namespace thimble::watch
