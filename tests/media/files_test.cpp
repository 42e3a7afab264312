// Labels, .npy files and folders.
#include <gtest/gtest.h>
#include <unistd.h>

#include <string>
#include <vector>

#include "base/paths.h"
#include "media/labels.h"
#include "media/npy.h"
#include "media/picture_list.h"
#include "support/corpus.h"
#include "support/errors.h"
#include "support/temporary_folder.h"

namespace thimble::media {
namespace {

using namespace std::string_literals;
using testing::TemporaryFolder;
using Names = std::vector<std::string>;

Names labels_in(const std::string& content, const char* name = "names.txt") {
  return read_labels(TemporaryFolder().write(name, content));
}

TEST(Labels, ReadsPythonAndJsonLiterals) {
  EXPECT_EQ(parse_label_literal(R"({0: 'person', 1: "driver's cab", 2: '车牌'})"),
            (Names{"person", "driver's cab", "车牌"}));
  EXPECT_EQ(parse_label_literal(R"(['a, b', 'it\'s "\\"', '\xa0\u200b', 7,])"),
            (Names{"a, b", R"(it's "\")", "\u00a0\u200b", "7"}));
  EXPECT_EQ(parse_label_literal(R"({"2": "\ud83d\ude97", "0": "x"})"), (Names{"x", "1", "\U0001F697"}));
  EXPECT_ERROR(parse_label_literal("{0: 'a'"), "expected ','");
  EXPECT_ERROR(parse_label_literal("['a"), "closing quote");
  EXPECT_ERROR(parse_label_literal("{0: 'a', 0: 'b'}"), "class 0 is named twice");
  EXPECT_ERROR(parse_label_literal("{4000000000: 'a'}"), "a class number");
}

TEST(Labels, ReadsTextHoweverItWasSaved) {
  for (const std::string& content :
       {"cat\né x"s, "cat\r\né x\r\n\r\n \r\n"s, "cat\ré x\r"s, "\xEF\xBB\xBF cat\t\né x \n"s,
        "\xFF\xFE\x63\0a\0t\0\r\0\n\0\xE9\0 \0x\0"s, "\xFE\xFF\0c\0a\0t\0\n\0\xE9\0 \0x"s, "{0: 'cat',\n 1: 'é x'}\n"s,
        "[\n  \"cat\",\n  \"é x\"\n]"s}) {
    EXPECT_EQ(labels_in(content), (Names{"cat", "é x"})) << content;
  }
  EXPECT_EQ(labels_in("[none]\n\ncat\n"), (Names{"[none]", "1", "cat"}));
  EXPECT_ERROR(labels_in("```\n[\"cat\"]\n```\n", "names.json"), "expected");
  EXPECT_ERROR(labels_in("cat\ncaf\xE9\n"), "line 2 is not UTF-8");
  EXPECT_ERROR(labels_in("\n\n"), "there are none");
}

TEST(Labels, ReadsADatasetsYaml) {
  for (const char* content : {"path: x\nsplit: {names: [no]}\nnames:\n  1: 'b: c' # why\n  0: a\ndownload: |\n  x\n",
                              "\xEF\xBB\xBFnc: 2\r\nnames: [a,\r\n  \"b: c\"]\r\n", "---\nnames:\n- a\n- 'b: c'"}) {
    EXPECT_EQ(labels_in(content, "data.YAML"), (Names{"a", "b: c"})) << content;
  }
  EXPECT_ERROR(labels_in("nc: 2\n", "a.yml"), "no `names`");
  EXPECT_ERROR(labels_in("", "a.yml"), "no `names`");
  EXPECT_ERROR(labels_in("names: coco.names\n", "a.yml"), "neither a list nor a map");
  EXPECT_ERROR(labels_in("names: [a, [b]]\n", "a.yml"), "plain name");
  EXPECT_ERROR(labels_in("nc: 1\nnames: [a, 'b\n", "a.yml"), "not valid YAML");
}

TEST(Labels, KnowsCoco) {
  EXPECT_EQ(coco_category_id(0), 1);
  EXPECT_EQ(coco_category_id(11), 13);
  EXPECT_EQ(coco_category_id(60), 67);
  EXPECT_EQ(coco_category_id(79), 90);
  THIMBLE_SKIP_WITHOUT_CORPUS();
  EXPECT_EQ(coco_labels(), read_labels(testing::corpus_path("labels/coco80.txt")));
}

std::string npy_file(const std::string& header, const std::string& data) {
  return "\x93NUMPY\x01\0"s + static_cast<char>(header.size()) + '\0' + header + data;
}

std::string npy_data(const std::string& content) {
  const NpyFile file(TemporaryFolder().write("a.npy", content));
  std::string data(file.data_bytes(), '?');
  file.read(std::as_writable_bytes(std::span(data)));
  return data;
}

TEST(Npy, WritesWhatNumpyDoes) {
  const TemporaryFolder folder;
  const std::int64_t shape[] = {2};
  write_npy(folder.path("a.npy"), DataType::int16, shape, std::as_bytes(std::span("abcd", 4)));
  std::string header = "{'descr': '<i2', 'fortran_order': False, 'shape': (2,), }";
  header.resize(117, ' ');
  EXPECT_EQ(testing::read_file(folder.path("a.npy")), npy_file(header + "\n", "abcd"));

  for (const std::vector<std::int64_t>& other : {std::vector<std::int64_t>{}, {1, 1, 1}}) {
    write_npy(folder.path("a.npy"), DataType::float32, other, std::as_bytes(std::span("abcd", 4)));
    const NpyFile file(folder.path("a.npy"));
    EXPECT_EQ(file.shape(), other);
    EXPECT_EQ(file.type(), DataType::float32);
  }
}

TEST(Npy, ReadsOtherOrders) {
  EXPECT_EQ(npy_data(npy_file("{'descr': '|u1', 'fortran_order': True, 'shape': (2, 3)}", "adbecf")), "abcdef");
  EXPECT_EQ(npy_data(npy_file("{'descr': '>i2', 'fortran_order': False, 'shape': (2,)}", "badc")), "abcd");
  EXPECT_EQ(npy_data(npy_file("{'descr': '<f4', 'fortran_order': False, 'shape': (0, 3)}", "")), "");
}

TEST(Npy, NamesWhatIsWrong) {
  EXPECT_ERROR(npy_data("PK\3\4"), ".npz");
  EXPECT_ERROR(npy_data("1,2,3\n"), "does not begin as one");
  EXPECT_ERROR(npy_data(npy_file("{'descr': '<f4', 'shape': (2,)}", "abcd")), "4 of 8 bytes");
  EXPECT_ERROR(npy_data(npy_file("{'descr': '|O', 'shape': ()}", "")), "\"|O\" is not supported");
  EXPECT_ERROR(npy_data(npy_file("{'descr': '<f4', 'shape': (-1,)}", "")), "a dimension");
  EXPECT_ERROR(npy_data(npy_file("{'descr': '<f4', 'shape': (4294967296, 4294967296)}", "")), "too large");
}

TEST(PictureList, TakesAFoldersPicturesInNaturalOrder) {
  const TemporaryFolder folder;
  for (const char* name : {"10.jpg", "2.PNG", "é b.jpeg", "notes.txt", "._2.PNG", "sub/a.jpg", "x.jpg/b.png"}) {
    folder.write(name, "");
  }
  folder.write("snapshot", "\xFF\xD8\xFF\xE0");
  ASSERT_EQ(symlink("..", folder.path("sub/loop").c_str()), 0);
  const auto list = [&](bool is_recursive) {
    PictureList pictures;
    pictures.add(folder.path() + "/", is_recursive);
    pictures.add(folder.path("missing.txt"), is_recursive);
    Names names;
    for (std::size_t i = 0; i < pictures.size(); ++i) names.push_back(pictures.path(i).substr(folder.path("").size()));
    return names;
  };
  EXPECT_EQ(list(false), (Names{"2.PNG", "10.jpg", "snapshot", "é b.jpeg", "missing.txt"}));
  EXPECT_EQ(list(true), (Names{"2.PNG", "10.jpg", "snapshot", "é b.jpeg", "sub/a.jpg", "x.jpg/b.png", "missing.txt"}));
}

TEST(Paths, SplitsNamesAndMakesFolders) {
  EXPECT_EQ(file_stem("a.b/c.d.JPG"), "c.d");
  EXPECT_EQ(lower_case_extension("a.b/c.d.JPG"), "jpg");
  EXPECT_EQ(lower_case_extension("a.b/.hidden"), "");
  const TemporaryFolder folder;
  make_folders(folder.path("a/b/"));
  EXPECT_TRUE(is_folder(folder.path("a/b")));
  EXPECT_ERROR(make_folders(folder.write("file", "") + "/c"), "cannot make the folder");
}

}  // namespace
}  // namespace thimble::media
