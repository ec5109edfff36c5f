#include <keel/memory/heap_trend.h>

#include <gtest/gtest.h>

#include <cmath>

#include <keel/core/random.h>

namespace keel {
namespace {

struct Verdict {
  int64_t epoch = 0;  // 0 if no growth was found.
  detail::HeapTrend::Growth growth{};
};

// Readings begin at the end of the warm-up, epoch 2, and wobble by 40 KB.
Verdict verdict_on(const std::function<double(double epoch)>& held, int64_t epochs = 5000) {
  detail::HeapTrend trend;
  Random random(1, "wobble");
  for (int64_t epoch = 2; epoch <= epochs; ++epoch) {
    const double bytes = 3e7 + held(static_cast<double>(epoch)) + random.uniform(0, 4e4);
    if (const auto growth = trend.add(epoch, std::llround(bytes))) return {epoch, *growth};
  }
  return {};
}

TEST(HeapTrend, FindsSteadyGrowthInTimeAndGivesItsRate) {
  for (const auto& [rate, deadline] : {std::pair{1e6, 12}, {1e5, 60}, {1e4, 202}, {1e3, 2202}}) {
    const Verdict found = verdict_on([&](double epoch) { return rate * epoch; });
    EXPECT_GT(found.epoch, 0) << rate;
    EXPECT_LE(found.epoch, deadline) << rate;
    EXPECT_NEAR(found.growth.bytes_per_epoch, rate, 0.05 * rate);
  }
}

TEST(HeapTrend, FindsAVectorThatDoublesAtAnyPhaseAndPointsAtADoubling) {
  for (const auto& [rate, deadline] : {std::pair{1e6, 12}, {1e4, 202}}) {
    for (int phase = 0; phase < 200; ++phase) {
      const auto capacity = [&](double epoch) {
        return std::exp2(std::ceil(std::log2(rate * epoch) - phase / 200.0) + phase / 200.0);
      };
      const Verdict found = verdict_on(capacity);
      ASSERT_GT(found.epoch, 0) << rate << " at phase " << phase;
      ASSERT_LE(found.epoch, deadline) << rate << " at phase " << phase;
      const auto steep = static_cast<double>(found.growth.steep_epoch);
      ASSERT_GT(capacity(steep), capacity(steep - 1));
    }
  }
}

TEST(HeapTrend, SaysWhenLateGrowthBegan) {
  const Verdict found = verdict_on([](double epoch) { return 1e6 * std::max(0.0, epoch - 700); });
  EXPECT_LE(found.epoch, 710);
  EXPECT_NEAR(found.growth.since_epoch, 700, 1);
}

TEST(HeapTrend, ALargeBufferDoesNotHideALeak) {
  EXPECT_EQ(verdict_on([](double epoch) { return 1e6 * epoch + (epoch > 5 ? 1e9 : 0); }).epoch, 12);
}

TEST(HeapTrend, ABufferThatFillsAndStaysIsNoLeak) {
  for (const auto& [rate, epochs] :
       {std::pair{1e9, 1}, {1e7, 5}, {2e6, 8}, {2e5, 35}, {2e4, 120}}) {
    for (const double start : {2, 3, 4, 9, 50, 333}) {
      const auto held = [&](double epoch) {
        return rate * std::clamp<double>(epoch - start, 0, epochs);
      };
      if (epochs > 5 && start > 2) continue;  // A later span may lie wholly within a long fill.
      EXPECT_EQ(verdict_on(held).epoch, 0) << rate << " from " << start;
    }
  }
}

TEST(HeapTrend, BuffersThatComeAndGoAreNoLeak) {
  Random random(2, "sizes");
  EXPECT_EQ(verdict_on([&](double) { return random.uniform(0, 2e7); }).epoch, 0);
  EXPECT_EQ(verdict_on([](double epoch) { return 1e6 * std::fmod(epoch, 7); }).epoch, 0);
  EXPECT_EQ(verdict_on([](double epoch) { return 2e5 * std::fmod(epoch, 17); }).epoch, 0);
}

TEST(HeapTrend, TwoBuffersAreNoLeak) {
  for (const double second : {10, 12, 40, 100, 170}) {
    EXPECT_EQ(verdict_on([&](double epoch) {
                return (epoch >= 3 ? 3e6 : 0) + (epoch >= second ? 3e6 : 0);
              }).epoch,
              0)
        << second;
  }
}

}  // namespace
}  // namespace keel
