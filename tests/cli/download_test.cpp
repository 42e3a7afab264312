// The download helper and the default model, against a server of the test's own.
#include <gtest/gtest.h>

#include <algorithm>

#include "loopback_server.h"
#include "support/encode_picture.h"
#include "support/onnx_writer.h"
#include "support/run_program.h"
#include "support/temporary_folder.h"
#include "support/yolo_model.h"

namespace thimble::testing {
namespace {

constexpr char kSha256OfAbc[] = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

class Download : public ::testing::Test {
 protected:
  ProgramResult fetch(const std::string& url, const std::string& option = "--max-size=1K") const {
    return run_program({THIMBLE_FETCH_PROGRAM, url, "--sha256", kSha256OfAbc, "-o", folder_.path("model"), option},
                       {.environment = {"no_proxy=*"}});
  }

  ProgramResult detect_without_a_model(const LoopbackServer& mirror) const {
    const YoloScene scene = make_yolo_scene({});
    const std::string picture = folder_.write("scene.png", encode_png(scene.rgb, scene.width, scene.height));
    return run_program({THIMBLE_PROGRAM, "detect", picture},
                       {.environment = {"no_proxy=*", "XDG_CACHE_HOME=" + folder_.path("cache"),
                                        "THIMBLE_MODEL_MIRROR=" + mirror.url()}});
  }

  TemporaryFolder folder_;
};

TEST_F(Download, FollowsARedirectAndKeepsTheFile) {
  const LoopbackServer server({"HTTP/1.1 302 Found\r\nConnection: close\r\nLocation: /b\r\nContent-Length: 0\r\n\r\n",
                               LoopbackServer::ok("abc")});
  const ProgramResult result = fetch(server.url() + "/a");
  ASSERT_EQ(result.status, 0) << result;
  EXPECT_EQ(read_file(folder_.path("model")), "abc");
}

TEST_F(Download, LeavesTheOldFileOnAnyFailure) {
  folder_.write("model", "old");
  const std::string whole = LoopbackServer::ok("abc");
  const std::pair<std::string, const char*> cases[] = {
      {LoopbackServer::ok("abd"), "its SHA-256 is"},
      {whole.substr(0, whole.size() - 1), "bytes"},
      {LoopbackServer::ok(std::string(2000, 'x')), "more than 1.0 KiB"},
      {"HTTP/1.1 404 Not Found\r\nContent-Length: 0\r\n\r\n", "404"},
  };
  for (const auto& [reply, cause] : cases) {
    const ProgramResult result = fetch(LoopbackServer({reply}).url());
    EXPECT_EQ(result.status, 1);
    EXPECT_NE(result.err.find(cause), std::string::npos) << result;
    EXPECT_EQ(folder_.list(), std::vector<std::string>{"model"});
    EXPECT_EQ(read_file(folder_.path("model")), "old");
  }
}

TEST_F(Download, GivesUpOnASilentServer) {
  const ProgramResult result = fetch(LoopbackServer({}).url(), "--patience=1");
  EXPECT_EQ(result.status, 1);
  EXPECT_NE(result.err.find("too slow"), std::string::npos) << result;
}

TEST_F(Download, DetectRefusesAnotherFileInOneLineThatNamesTheOption) {
  const ProgramResult result = detect_without_a_model(LoopbackServer({LoopbackServer::ok("<html>Log in</html>")}));
  EXPECT_EQ(result.status, 1);
  EXPECT_EQ(std::ranges::count(result.err, '\n'), 1) << result;
  EXPECT_NE(result.err.find("SHA-256"), std::string::npos) << result;
  EXPECT_NE(result.err.find("with -m"), std::string::npos) << result;
  EXPECT_TRUE(folder_.list("cache/thimble").empty());
}

TEST_F(Download, DetectUsesTheCache) {
  write_onnx(make_yolo_model({.family = YoloFamily::yolox}),
             folder_.write("cache/thimble/yolox_nano-c789161e.onnx", ""));
  const ProgramResult result = detect_without_a_model(LoopbackServer({LoopbackServer::ok("never asked for")}));
  EXPECT_EQ(result.status, 0) << result;
  EXPECT_NE(result.out.find("class2"), std::string::npos) << result;
}

}  // namespace
}  // namespace thimble::testing
