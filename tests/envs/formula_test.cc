#include <keel/envs/robot/formula.h>

#include <cmath>

#include <keel/core/text.h>

#include "support/fixtures.h"

namespace keel {
namespace {

struct Calculator {
  explicit Calculator(const std::string& text)
      : result(compile_formula(text, {{"x", x}, {"dt", program.constant(0.5)}}, program)),
        memory(program.initial_memory()) {}

  std::vector<double> step(const std::vector<double>& values = {1, 2, 3, 4}) {
    std::ranges::copy(values, x.in(memory).begin());
    program.run(memory);
    program.run(memory);
    program.remember(memory);
    return {result.in(memory).begin(), result.in(memory).end()};
  }

  Program program;
  Slot x = program.allocate(4);
  Slot result;
  Program::Memory memory;
};

TEST(Formula, GivesWhatNumPyWould) {
  const std::vector<std::pair<std::string, std::vector<double>>> cases = {
      {"1 + 2 * 3 - 8 / 4 / 2", {6}},
      {"-2^2", {-4}},
      {"2^3^2", {512}},
      {"2^-1 * 4", {2}},
      {"1e-1 + .9 - +1E+0", {0}},
      {"1 - 2 - 3", {-4}},
      {"1 + 1 == 2", {1}},
      {"1 < x <= 3", {0, 1, 1, 0}},
      {"(x != 2) + (x >= 4) + (x > 9)", {1, 0, 1, 2}},
      {"x[0]", {1}},
      {"x[-1]", {4}},
      {"x[1:3]", {2, 3}},
      {"x[:-2]", {1, 2}},
      {"x[2:99]", {3, 4}},
      {"x[::-1]", {4, 3, 2, 1}},
      {"x[1::2]", {2, 4}},
      {"x[-2:0:-1]", {3, 2}},
      {"-x[1:][0]^2", {-4}},
      {"[x[2:], 7, x[0] * [1, 2],]", {3, 4, 7, 1, 2}},
      {"[sum(x), mean(x), min(x), max(x), norm(x[2:]), dot(x, x)]", {10, 2.5, 1, 4, 5, 30}},
      {"max(x, 2.5)", {2.5, 2.5, 3, 4}},
      {"min(x, 3, 5 - x)", {1, 2, 2, 1}},
      {"clip(x, 2, 3)", {2, 2, 3, 3}},
      {"where(x > 2, sqrt(x - 3), -x)", {-1, -2, 0, 1}},
      {"[abs(-2), exp(1), sin(1), cos(1), tanh(1)]",
       {2, std::exp(1), std::sin(1), std::cos(1), std::tanh(1)}}};
  for (const auto& [text, expected] : cases) {
    EXPECT_THAT(Calculator(text).step(), testing::Pointwise(testing::DoubleEq(), expected)) << text;
  }
}

TEST(Formula, LooksBackOverAnEpisode) {
  Calculator past("[previous(x[0]), previous(previous(x[0])), time_since(x[1:3] > 0)]");
  EXPECT_THAT(past.step({1, 0, 1, 0}), ElementsAre(1, 1, 0, 0));
  EXPECT_THAT(past.step({2, 0, 0, 0}), ElementsAre(1, 1, 0.5, 0.5));
  EXPECT_THAT(past.step({3, 1, 0, 0}), ElementsAre(2, 1, 0, 1));
  EXPECT_THAT(past.step({4, 0, 0, 0}), ElementsAre(3, 2, 0.5, 1.5));
}

TEST(Formula, HidesNoNan) {
  for (const char* text : {"sqrt(-1) > 0", "max(0, 0 / 0)", "min([0 / 0, 1])", "max([1, 0 / 0])",
                           "clip(0 / 0, 0, 1)", "where(0 / 0, 1, 2)"}) {
    EXPECT_TRUE(std::isnan(Calculator(text).step()[0])) << text;
  }
}

TEST(Formula, AFaultHasAPlaceAndASuggestion) {
  const std::vector<std::tuple<std::string, size_t, std::string>> cases = {
      {"1 + xx", 4, "did you mean x?"},
      {"nrom(x)", 0, "did you mean norm?"},
      {"exp(x", 3, "never closed; add )"},
      {"x)", 1, "closes nothing"},
      {"(x]", 2, "expected )"},
      {"x + [1, 2]", 2, "2 numbers with 4"},
      {"x[4]", 2, "from 0 to 3"},
      {"x[2:2]", 2, "is empty"},
      {"x[::0]", 2, "is empty"},
      {"x[0.5]", 2, "a whole number"},
      {"x ** 2", 2, "with ^"},
      {"x and x", 2, "multiply"},
      {"0,5", 1, "with a point"},
      {"2x", 0, "found 2x"},
      {"x − 1", 2, "found −"},
      {"clip(x, 1)", 0, "takes 3 arguments, not 2"},
      {"sum", 0, "is a function"},
      {"", 0, "the end"},
      {"open('file')", 0, "no function named open"},
      {std::string(51, '(') + "1" + std::string(51, ')'), 51, "limit of 50"},
      {std::string(2001, '1'), 0, "limit of 2,000"}};
  for (const auto& [text, position, advice] : cases) {
    try {
      const Calculator calculator(text);
      ADD_FAILURE() << text;
    } catch (const FormulaError& error) {
      EXPECT_EQ(error.position, position) << text;
      EXPECT_THAT(error.what(), HasSubstr(advice)) << text;
    }
  }
}

}  // namespace
}  // namespace keel
