#include <keel/core/random.h>

#include "support/fixtures.h"

namespace keel {
namespace {

TEST(State, AFailedLoadChangesNothing) {
  double first = 1;
  std::vector<float> second = {2, 3};
  const auto visit = [&](const State& state) {
    state.add("first", first);
    state.scope("inner").add("second", second);
  };
  const Arrays saved = State::save(visit);
  first = 5;
  second = {6, 7, 8};
  EXPECT_EQ(message_of([&] { State::load(saved, visit); }),
            "inner/second is F32 [2] in the checkpoint, but this run needs F32 [3]");
  EXPECT_EQ(first, 5);
  second.pop_back();
  State::load(saved, visit);
  EXPECT_EQ(first, 1);
  EXPECT_THAT(second, ElementsAre(2, 3));
}

TEST(Random, NormalsHaveTheRightMoments) {
  constexpr int kDraws = 200000;
  Random random(1, "test");
  std::array<double, 3> moments{};
  for (int i = 0; i < kDraws; ++i) {
    const double x = random.normal();
    moments = {moments[0] + x, moments[1] + x * x, moments[2] + x * x * x * x};
  }
  EXPECT_NEAR(moments[0] / kDraws, 0, 0.01);
  EXPECT_NEAR(moments[1] / kDraws, 1, 0.015);
  EXPECT_NEAR(moments[2] / kDraws, 3, 0.1);
}

}  // namespace
}  // namespace keel
