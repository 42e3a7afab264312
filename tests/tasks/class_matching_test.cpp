#include "tasks/validate/class_matching.h"

#include <gtest/gtest.h>

#include "support/errors.h"

namespace thimble::tasks {
namespace {

using Names = std::vector<std::string>;
using Classes = std::vector<int>;

class ClassMatching : public ::testing::Test {
 protected:
  Classes match(const Names& model, const Names& categories, int classes = 0) {
    const inspect::ClassNames names({model}, {}, model.empty() ? classes : static_cast<int>(model.size()), warnings_);
    return match_classes(names, categories, std::vector(categories.size(), true), "the set", warnings_);
  }

  Names warnings_;
};

TEST_F(ClassMatching, NamesDecideWhateverTheirOrderAndSpacing) {
  EXPECT_EQ(match({"car", "traffic light", "bus"}, {"Traffic_Light", "car"}), (Classes{1, 0}));
  EXPECT_EQ(match({"a", "A"}, {"A", "a"}), (Classes{1, 0}));
  EXPECT_EQ(match({"crane", "crane"}, {"crane", "crane"}), (Classes{0, 1}));
  EXPECT_EQ(match({}, {"x", "y"}, 2), (Classes{0, 1}));
  EXPECT_TRUE(warnings_.empty());
}

TEST_F(ClassMatching, WhatIsDoubtfulIsWarnedOfOrRefused) {
  EXPECT_EQ(match({"car", "motorbike"}, {"car", "motorcycle"}), (Classes{0, 1}));
  EXPECT_EQ(match({"person"}, {"car", "person"}), (Classes{kNoClass, 0}));
  EXPECT_EQ(warnings_.size(), 2U);
  EXPECT_ERROR(match({"motorbike", "car"}, {"car", "motorcycle"}), "no class called \"motorcycle\"");
  EXPECT_ERROR(match({}, {"x", "y"}, 3), "3 without names");
}

}  // namespace
}  // namespace thimble::tasks
