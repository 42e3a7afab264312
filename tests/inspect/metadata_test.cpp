#include "inspect/metadata.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace thimble::inspect {
namespace {

using Numbers = std::vector<double>;

graph::Graph with(const std::string& key, const std::string& value) { return {.metadata = {{key, value}}}; }

TEST(Metadata, NumbersAreReadHoweverTheyAreWritten) {
  EXPECT_EQ(scan_numbers("[[10, 13.5], (-2, 1e2)]"), (Numbers{10, 13.5, -2, 100}));
  EXPECT_EQ(scan_numbers("tensor([ 8., 16.])"), (Numbers{8, 16}));
  EXPECT_EQ(scan_numbers("[1.0e+01 1.3e+01]"), (Numbers{10, 13}));
  EXPECT_EQ(scan_numbers(".5;-.25\t3-4"), (Numbers{0.5, -0.25, 3, 4}));
  EXPECT_EQ(scan_numbers("640x480"), (Numbers{640, 480}));
  EXPECT_EQ(scan_numbers(std::string_view("1\0 2", 4)), (Numbers{1, 2}));
  EXPECT_EQ(scan_numbers("nan, inf, -, ., e"), Numbers{});
}

TEST(Metadata, SizesAreHeightFirstAndImpossibleOnesAreIgnored) {
  EXPECT_EQ(stated_input_size(with("imgsz", "[384, 640]")), (vision::Size{640, 384}));
  EXPECT_EQ(stated_input_size(with("imgsz", "320.0")), (vision::Size{320, 320}));
  EXPECT_EQ(stated_input_size(with("imgsz", "[-1, 1e99]")), std::nullopt);
  EXPECT_EQ(stated_stride(with("stride", "[8.0, 64.0, 16.0]")), 64);
  EXPECT_EQ(stated_key_point_fields(with("kpt_shape", "[17, 3]")).value().count, 51);
  EXPECT_EQ(stated_key_point_fields(with("kpt_shape", "[468, 3]")).value().count, 1404);
  EXPECT_EQ(stated_key_point_fields(with("kpt_shape", "None")), std::nullopt);
  EXPECT_EQ(stated_anchors(with("anchors", "[[10.25, 13]]")), (std::vector<float>{10.25F, 13}));
  EXPECT_TRUE(stated_anchors(with("anchors", "[[10, -13]]")).empty());
}

TEST(Metadata, AMarginIsTwoFractions) {
  const vision::Margin margin = stated_margin(with("margin", "0.05, 0")).value();
  EXPECT_EQ(std::pair(margin.x, margin.y), std::pair(0.05F, 0.0F));
  EXPECT_FALSE(stated_margin(with("other", "")));
  for (const char* wrong : {"-0.05, 10.5", "-0.05, 0.1", "0.05, 10.5", "0.05", "0,05; 0,12", ""})
    EXPECT_ERROR(stated_margin(with("margin", wrong)), "two fractions");
}

}  // namespace
}  // namespace thimble::inspect
