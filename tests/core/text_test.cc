#include <keel/core/text.h>

#include <keel/core/statistics.h>

#include "support/fixtures.h"

namespace keel {
namespace {

TEST(Text, NumbersAreWrittenPlainly) {
  EXPECT_EQ(format_number(1e6), "1000000");
  EXPECT_EQ(format_number(0.1), "0.1");
  EXPECT_EQ(with_commas(-1234567), "-1,234,567");
  EXPECT_EQ(with_commas(-123), "-123");
  EXPECT_EQ(counted(1, "epoch"), "1 epoch");
  EXPECT_EQ(counted(1200, "epoch"), "1,200 epochs");
  EXPECT_EQ(format_bytes(1536), "1.5 KiB");
}

TEST(Text, LargeWholeNumbersAreReadExactly) {
  EXPECT_EQ(parse_integer("9007199254740993"), 9007199254740993);
  EXPECT_EQ(parse_integer("1e30"), std::nullopt);
}

TEST(Text, AShellWordSurvivesQuoting) {
  EXPECT_EQ(shell_quote("runs/a-1"), "runs/a-1");
  EXPECT_EQ(shell_quote("it's $x"), R"('it'\''s $x')");
}

TEST(Statistics, TheInterquartileMeanIgnoresOutliers) {
  EXPECT_EQ(interquartile_mean({100, 1, 2, 3, -50}), 2);
  EXPECT_EQ(interquartile_mean({1, 5}), 3);
}

TEST(Statistics, TheBootstrapIntervalMatchesTheNormalOne) {
  std::vector<double> values(400, 1);
  std::fill_n(values.begin(), 200, -1);
  const auto [low, high] = bootstrap_interval(values, mean);
  EXPECT_NEAR(low, -1.96 / 20, 0.01);
  EXPECT_NEAR(high, 1.96 / 20, 0.01);
}

}  // namespace
}  // namespace keel
