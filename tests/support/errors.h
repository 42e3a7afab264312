#pragma once

#include <gtest/gtest.h>

#include <string_view>

#include "base/function_ref.h"
#include "thimble/error.h"

namespace thimble::testing {

inline ::testing::AssertionResult fails_with(FunctionRef<void()> action, std::string_view part) {
  try {
    action();
  } catch (const Error& error) {
    if (std::string_view(error.what()).find(part) != std::string_view::npos) return ::testing::AssertionSuccess();
    return ::testing::AssertionFailure() << "the error is: " << error.what();
  }
  return ::testing::AssertionFailure() << "nothing was thrown";
}

}  // namespace thimble::testing

// Expects a thimble::Error whose message holds `part`.
#define EXPECT_ERROR(expression, part) \
  EXPECT_TRUE(::thimble::testing::fails_with([&] { static_cast<void>(expression); }, part))
