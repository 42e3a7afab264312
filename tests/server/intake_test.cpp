#include <gtest/gtest.h>
#include <poll.h>

#include <cmath>
#include <random>
#include <thread>

#include "server/intake/form.h"
#include "server/intake/frigate_request.h"
#include "server/intake/jobs.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble::server {
namespace {

constexpr char kFormType[] = "multipart/form-data; boundary=xx";

// The picture, the key and the confidence, with bars between.
std::string read_form(std::string_view type, std::string_view body, std::size_t piece_bytes = SIZE_MAX) {
  std::string picture;
  FormReader form(type, [&](std::string_view bytes) { picture += bytes; });
  for (; !body.empty(); body.remove_prefix(std::min(piece_bytes, body.size()))) form.feed(body.substr(0, piece_bytes));
  form.finish();
  return picture + "|" + form.api_key() + "|" + form.min_confidence();
}

std::string part(const std::string& parameters, const std::string& content) {
  return "--xx\r\nContent-Disposition: form-data; " + parameters + "\r\n\r\n" + content + "\r\n";
}

TEST(Form, GivesTheSameHoweverItIsCut) {
  std::mt19937 random(7);
  for (int round = 0; round < 40; ++round) {
    // Full of what a boundary begins with.
    std::string picture;
    for (std::size_t i = random() % 12; i > 0; --i)
      picture += std::string("\r\n--x", random() % 6) + "\r\n-y"[random() % 4];
    const std::string body = "preamble\r\n" + part("name=\"api_key\"", "k") + part("name=\"image\"", picture) +
                             part("name=\"min_confidence\"", "0.5") + "--xx--\r\nepilogue";
    for (std::size_t piece = 1; piece < 24; ++piece) ASSERT_EQ(read_form(kFormType, body, piece), picture + "|k|0.5");
  }
}

TEST(Form, ReadsWhatOtherClientsWrite) {
  EXPECT_EQ(read_form("Multipart/Form-Data;charset=utf-8; Boundary=\"xx\"", part("name=image", "P") + "--xx--"), "P||");
  EXPECT_EQ(read_form(kFormType, "--xx \ncontent-disposition:form-data;name=upload\nA: b\n\nP\n--xx--"), "P||");
  EXPECT_EQ(read_form(kFormType, part(R"(filename="a\";name=api_key"; name="file")", "P") + "--xx--"), "P||");
  EXPECT_EQ(read_form(kFormType, part("name=other", std::string(999, 'o')) + part("name=image", "P") + "--xx--"),
            "P||");
  EXPECT_EQ(read_form("image/jpeg", "--xx--"), "--xx--||");
}

TEST(Form, NamesWhatIsWrong) {
  const std::string image = part("name=image", "P");
  EXPECT_ERROR(read_form("multipart/form-data", image), "names no boundary");
  EXPECT_ERROR(read_form(kFormType, "P"), "does not hold the boundary");
  EXPECT_ERROR(read_form(kFormType, image), "ends before its closing boundary");
  EXPECT_ERROR(read_form(kFormType, image + image + "--xx--"), "more than one picture");
  EXPECT_ERROR(read_form(kFormType, part("name=api_key", "k") + "--xx--"), "has no picture");
  EXPECT_ERROR(read_form(kFormType, part("size=1", "P")), "has no name");
  EXPECT_ERROR(read_form(kFormType, part("name=api_key", std::string(257, 'k')) + "--xx--"), "longer than 256");
  EXPECT_ERROR(read_form(kFormType, "--xx\r\n" + std::string(2049, 'h'), 100), "longer than 2048");
  EXPECT_ERROR(read_form("", ""), "has no picture");
}

TEST(Form, Confidence) {
  EXPECT_EQ(parse_confidence(" 0.45\r\n"), 0.45F);
  EXPECT_EQ(parse_confidence("0,5"), 0.5F);
  EXPECT_EQ(parse_confidence(""), std::nullopt);
  for (const char* text : {"45", "-0.1", "nan", "0.4x", "1e99", "1e-99"})
    EXPECT_ERROR(parse_confidence(text), "0 to 1");
}

TEST(Form, Keys) {
  EXPECT_TRUE(is_right_key(bearer_token("bearer  abc"), "abc"));
  for (const char* offered : {"", "ab", "abd", "abcabc"}) EXPECT_FALSE(is_right_key(offered, "abc")) << offered;
  EXPECT_EQ(bearer_token("Basic abc"), "");
}

template <class T>
std::string tensor_rows(const std::string& header, const std::vector<T>& values) {
  std::string rows;
  read_tensor_rows(parse_frigate_header("{" + header + "}").tensor,
                   {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)},
                   [&](std::string_view row) { rows += std::string(row) + "/"; });
  return rows;
}

TEST(FrigateRequest, EveryLayoutGivesThePictureBack) {
  using Bytes = std::vector<char>;
  const std::string_view planar = "adgjbehkcfil";
  EXPECT_EQ(tensor_rows(R"("shape":[1,3,2,2],"dtype":"uint8")", Bytes(planar.begin(), planar.end())), "abcdef/ghijkl/");
  EXPECT_EQ(tensor_rows(R"("shape":[2,1,3],"dtype":"uint8")", Bytes{'a', 'b', 'c', 'd', 'e', 'f'}), "abc/def/");
  EXPECT_EQ(tensor_rows(R"("shape":[1,1,1,2],"dtype":"uint8")", Bytes{'a', 'b'}), "aaabbb/");
}

TEST(FrigateRequest, FloatsLoseNothing) {
  for (const float divisor : {1.0F, 255.0F}) {
    std::vector<float> values;
    std::string expected;
    for (int level = 0; level < 256; ++level) {
      values.push_back(static_cast<float>(level) / divisor);
      expected.append(3, static_cast<char>(level));
    }
    EXPECT_EQ(tensor_rows(R"("shape":[1,1,256,1],"dtype":"float32")", values), expected + "/");
  }
  const std::vector<float> ones{1, 1, 1};
  EXPECT_EQ(tensor_rows(R"("shape":[1,1,3],"dtype":"float32","model_type":"yolox")", ones), "\1\1\1/");
  EXPECT_EQ(tensor_rows(R"("shape":[1,1,3],"dtype":"float32")", ones), "\xFF\xFF\xFF/");
}

TEST(FrigateRequest, NamesWhatIsWrong) {
  const std::string pixel = R"("shape":[1,1,3],"dtype":"float32")";
  for (const float value : {-0.5F, 256.0F, NAN}) EXPECT_ERROR(tensor_rows<float>(pixel, {0, value, 0}), "from 0 to 1");
  EXPECT_ERROR(tensor_rows<float>(pixel, {0, 0}), "has 8 bytes, but its header describes 12");
  EXPECT_ERROR(parse_frigate_header("[]"), "not a JSON object");
  EXPECT_ERROR(parse_frigate_header(std::string(1025, '[')), "longer than 1024");
  EXPECT_ERROR(parse_frigate_header(R"({"model_request":"yes"})"), "needs a shape");
  EXPECT_ERROR(parse_frigate_header(R"({"shape":[1,3,-8,8]})"), "from 1 to 8192");
  EXPECT_ERROR(parse_frigate_header(R"({"shape":[8,8,3,1]})"), "input_tensor");
  EXPECT_ERROR(parse_frigate_header(R"({"shape":[1,3,8,8],"dtype":"int8"})"), "uint8 or float32");
}

TEST(Spool, GoesToAFileWhenTheMemoryIsTakenAndGivesBothBack) {
  const testing::TemporaryFolder folder;
  SpoolSpace space{page_bytes(), 5, folder.path()};
  {
    Spool first(space, 10);
    Spool second(space, 10);
    for (Spool* spool : {&first, &second}) {
      spool->append("abcd");
      char middle[3] = "";
      spool->read(1, std::as_writable_bytes(std::span(middle, 2)));
      EXPECT_STREQ(middle, "bc");
    }
    EXPECT_EQ(first.memory().size(), 4U);
    EXPECT_NE(second.file(), nullptr);
    EXPECT_ERROR(second.append("ef"), "busy");
    EXPECT_ERROR(first.append(std::string(page_bytes(), 'x')), "longer than the request says");
  }
  EXPECT_EQ(space.memory_bytes, page_bytes());
  EXPECT_EQ(space.disk_bytes, 5U);
}

struct NumberedJob final : Job {
  bool is_abandoned() const override { return size.width < 0; }
};

JobPtr numbered(int number, Mailbox& mailbox) {
  JobPtr job = std::make_unique<NumberedJob>();
  job->size.width = number;
  job->reply_to = &mailbox;
  return job;
}

TEST(JobQueue, LanesTakeTurnsAndNoJobIsLost) {
  Mailbox mailbox;
  JobQueue queue(4);
  for (const int number : {1, -2, 3, 4}) queue.push(Lane::http, numbered(number, mailbox));
  EXPECT_ERROR(queue.push(Lane::http, numbered(5, mailbox)), "queue of 4 is full");
  queue.push(Lane::zmq, numbered(6, mailbox));
  for (const int number : {1, 6, 3}) EXPECT_EQ(queue.pop()->size.width, number);
  queue.close();
  EXPECT_EQ(queue.pop(), nullptr);
  EXPECT_ERROR(queue.push(Lane::zmq, numbered(7, mailbox)), "stopping");
  const std::vector<JobPtr> refused = mailbox.collect();
  ASSERT_EQ(refused.size(), 2U);
  EXPECT_EQ(refused[0]->error, "the client hung up while its request was waiting");
  EXPECT_EQ(refused[1]->error, "the server is stopping");
}

TEST(JobQueue, EachJobOfTwoThreadsComesBackOnceThroughThreeWorkers) {
  constexpr int kJobs = 500;
  JobQueue queue(8);
  SpoolSpace space{16 * page_bytes(), 0, ""};
  const auto work = [&] {
    while (JobPtr job = queue.pop()) {
      job->size.height = 2 * job->size.width;
      Mailbox& mailbox = *job->reply_to;
      mailbox.post(std::move(job));
    }
  };
  const auto ask = [&](Lane lane) {
    Mailbox mailbox;
    int sum = 0;
    for (int sent = 0, back = 0; back < kJobs;) {
      for (; sent < kJobs && sent - back < 8; ++sent) {
        JobPtr job = numbered(sent, mailbox);
        job->content.emplace(space, 1).append("x");
        queue.push(lane, std::move(job));
      }
      pollfd posted{mailbox.descriptor(), POLLIN, 0};
      poll(&posted, 1, -1);
      for (const JobPtr& job : mailbox.collect()) sum += job->size.height, ++back;
    }
    EXPECT_EQ(sum, kJobs * (kJobs - 1));
  };
  std::thread workers[] = {std::thread(work), std::thread(work), std::thread(work)};
  std::thread other(ask, Lane::zmq);
  ask(Lane::http);
  other.join();
  queue.close();
  for (std::thread& worker : workers) worker.join();
  EXPECT_EQ(space.memory_bytes, 16 * page_bytes());
}

}  // namespace
}  // namespace thimble::server
