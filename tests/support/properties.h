#pragma once

#include <rapidcheck.h>

#include "support/fixtures.h"

namespace keel {

// Checks a property on 2,000 generated cases, the same ones on every run.
template <typename Property>
testing::AssertionResult holds(Property property) {
  rc::detail::TestParams parameters;
  parameters.seed = 1;
  parameters.maxSuccess = 2000;
  const auto result =
      rc::detail::checkTestable(std::move(property), rc::detail::TestMetadata(), parameters);
  std::ostringstream report;
  rc::detail::printResultMessage(result, report);
  return testing::AssertionResult(result.template is<rc::detail::SuccessResult>()) << report.str();
}

}  // namespace keel
