#include <keel/samplers/sampler.h>

#include <atomic>
#include <cmath>
#include <set>
#include <thread>

#include "support/sampling.h"

namespace keel {
namespace {

TEST(Sampler, TheObservationAtATimeLimitServesOnlyToBootstrap) {
  Sampling run(Counter::task(3), raw(1, 7));
  const Batch& batch = run.collect();
  EXPECT_THAT(batch.observations, ElementsAre(0, 1, 2, 0, 1, 2, 0));
  EXPECT_THAT(batch.next_observations, ElementsAre(1, 2, 3, 1, 2, 3, 1));
  using enum Ending;
  EXPECT_THAT(batch.endings, ElementsAre(kNone, kNone, kCut, kNone, kNone, kCut, kCut));
  EXPECT_EQ(run.metrics["return_mean"], 3);
  EXPECT_EQ(run.collect().observations[0], 1) << "the episode goes on in the next batch";
}

TEST(Sampler, EpisodeStepsCutsTrainingAloneAndNeverLengthensAnEpisode) {
  for (const auto& [option, length] : {std::pair{0, 5}, {2, 2}, {9, 5}}) {
    SamplerOptions options = raw(1, 10);
    options.episode_steps = option;
    Sampling run(Counter::task(5), options);
    EXPECT_EQ(run.collect().endings[length - 1], Ending::kCut);
    EXPECT_EQ(run.metrics["episode_length_mean"], length);
    EXPECT_EQ(run.evaluate(1).length_mean, 5);
  }
}

TEST(Sampler, TerminationOutranksTheTimeLimit) {
  Sampling run(Counter::task(2, [](double& count, double) { return Step{1, count == 2}; }),
               raw(1, 2));
  EXPECT_EQ(run.collect().endings[1], Ending::kTerminated);
}

TEST(Sampler, TheTaskGetsTheClippedActionAndTheBatchTheSampledOne) {
  Sampling run(Counter::task(9, [](double&, double action) { return Step{action}; }), raw(1, 2));
  const Batch& batch = run.collect(FixedActor(5));
  EXPECT_THAT(batch.actions, ElementsAre(5, 5));
  EXPECT_THAT(batch.rewards, ElementsAre(1, 1));
}

TEST(Sampler, ThereIsNoMeanReturnWithoutAnEpisode) {
  Sampling run(Counter::task(100), raw(2, 10));
  run.collect();
  EXPECT_TRUE(std::isnan(run.metrics["return_mean"]));
}

TEST(Sampler, NeighbouringSeedsShareNoEnvironment) {
  std::set<float> firsts;
  for (const uint64_t seed : {0, 1}) {
    Sampling run(builtin_task("InvertedDoublePendulum-v5"), raw(4, 4), 2, seed);
    const Batch& batch = run.collect();
    for (int64_t row = 0; row < 4; ++row) firsts.insert(batch.observations[row * 9]);
  }
  EXPECT_EQ(firsts.size(), 8);
}

TEST(Sampler, GivesTheSameBitsAtAnyThreadCount) {
  const auto outcome = [](int threads) {
    Sampling run(builtin_task("Hopper-v5"), {.envs = 6, .batch_steps = 240}, threads);
    for (int epoch = 0; epoch < 3; ++epoch) {
      run.collect(FixedActor(0, 1));
      run.sampler.accept();
    }
    const Batch& batch = run.sampler.batch();
    return std::tuple(batch.observations, batch.actions, batch.rewards, run.evaluate(5).return_std,
                      State::save([&](const State& state) { run.sampler.visit(state); }));
  };
  const auto alone = outcome(1);
  for (const int threads : {2, 3, 8}) EXPECT_TRUE(outcome(threads) == alone) << threads;
}

TEST(Sampler, ADivergenceEndsItsEpisodeAndStoresNoJump) {
  const auto blow_up = [](double& count, double) {
    if (count < 2) return Step{.reward = 1};
    count = 1e12;
    return Step{.reward = 1e12, .diverged = true};
  };
  Sampling run(Counter::task(10, blow_up), raw(1, 6));
  const Batch& batch = run.collect();
  EXPECT_EQ(run.metrics["divergences"], 3);
  EXPECT_THAT(batch.rewards, ElementsAre(1, 0, 1, 0, 1, 0));
  EXPECT_THAT(batch.next_observations, testing::Each(1));
  EXPECT_EQ(batch.endings[1], Ending::kTerminated);
}

TEST(Sampler, AWorkersErrorStopsTheOthersAtOnce) {
  std::atomic<int> steps = 0;
  const auto script = [&](double&, double) {
    if (++steps == 10) throw Error("the tenth step");
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
    return Step{};
  };
  Sampling run(Counter::task(100000, script), raw(4, 40000), 4);
  EXPECT_EQ(message_of<Error>([&] { run.collect(); }), "the tenth step");
  EXPECT_LT(steps, 4000);
  steps = 0;
  EXPECT_EQ(message_of<Error>([&] { run.evaluate(4); }), "the tenth step");
  EXPECT_LT(steps, 4000);
}

TEST(Sampler, RewardsAreDividedByTheDeviationOfTheirReturn) {
  Sampling run(Counter::task(2), {.envs = 1, .batch_steps = 4, .reward_discount = 0.5});
  // The discounted returns are 1, 1.5, 1, 1.5.
  EXPECT_THAT(run.collect().rewards, testing::Each(testing::FloatNear(1 / 0.25, 1e-5)));
}

TEST(Evaluator, AnEndlessEpisodeEndsAtItsCap) {
  Sampling run(Counter::task(1000000), raw(1, 2));
  const Evaluation result = run.evaluate(1);
  EXPECT_EQ(result.length_mean, 1000000);
  EXPECT_EQ(result.return_mean, 1000000);
}

TEST(Evaluator, ReportsTheMeanAndDeviationOverManyRounds) {
  Sampling run(Counter::task(1, [](double&, double a) { return Step{a > 0 ? 3.0 : 1.0}; }),
               raw(1, 2));
  const Evaluation result = run.evaluate(1000);
  EXPECT_EQ(result.episodes, 1000);
  EXPECT_NEAR(result.return_mean, 2, 0.15);
  EXPECT_NEAR(result.return_std, std::sqrt((result.return_mean - 1) * (3 - result.return_mean)),
              1e-12);
}

Normalizer fitted(const std::vector<std::vector<double>>& batches, double spike_shrinkage = 0) {
  Normalizer normalizer(1, true, spike_shrinkage);
  for (const std::vector<double>& batch : batches) {
    Normalizer::Tally tally = normalizer.empty_tally();
    for (const double& value : batch) normalizer.count({&value, 1}, tally);
    normalizer.merge(tally);
  }
  return normalizer;
}

TEST(Normalizer, MergedBatchesEqualOneBatch) {
  const Normalizer normalizer = fitted({{1001, 1002}, {1003, 1004, 1010}});
  EXPECT_NEAR(normalizer.mean()[0], 1004, 1e-9);
  EXPECT_NEAR(normalizer.scale()[0], 1 / std::sqrt(10.0), 1e-9);
}

TEST(Normalizer, ShrinksRareSpikesInAnyUnitsAndNothingElse) {
  for (const double unit : {1e-6, 1.0, 1e6}) {
    std::vector<double> spiky(100);  // Its deviation is 1, and its absolute deviation 0.16.
    spiky[0] = unit * 7;
    spiky[1] = unit * -7;
    spiky[2] = unit;
    spiky[3] = -unit;
    for (const double exponent : {0, 1, 2}) {
      EXPECT_NEAR(fitted({spiky, spiky}, exponent).scale()[0] * unit,
                  std::pow(0.16 / 0.75, exponent), 1e-9);
    }
    const std::vector<double> even = {-2 * unit, -unit, 0, unit, 2 * unit};
    EXPECT_EQ(fitted({even}, 2).scale(), fitted({even}).scale());
  }
  EXPECT_EQ(fitted({{0, 0}}, 2).scale()[0], 0);
}

TEST(Normalizer, OnlyShrinkageAddsToACheckpoint) {
  for (const double exponent : {0, 2}) {
    Normalizer trained = fitted({{0, 0, 0, 0, 0, 0, 0, 0, 0, 5}}, exponent);
    const Arrays arrays = State::save([&](const State& state) { trained.visit(state); });
    EXPECT_EQ(arrays.contains("absolute_deviation"), exponent > 0);
    Normalizer loaded(1, true, exponent);
    State::load(arrays, [&](const State& state) { loaded.visit(state); });
    EXPECT_EQ(loaded.scale(), trained.scale());
  }
}

TEST(Normalizer, AConstantThatStartsToMoveIsHiddenUntilItHasBeenLearnedFrom) {
  for (const double constant : {0.0, 1.3, 1e9}) {
    Normalizer normalizer(1, true);
    normalizer.calibrate({{constant}, {constant}});
    std::array<float, 1> result{};
    const auto learn_and_apply = [&](double seen) {
      Normalizer::Tally tally = normalizer.empty_tally();
      for (int i = 0; i < 1000; ++i) normalizer.count({&seen, 1}, tally);
      normalizer.merge(tally);
      normalizer.apply(std::array{constant + 1}, result);
      return result[0];
    };
    EXPECT_EQ(learn_and_apply(constant), 0);
    EXPECT_NEAR(learn_and_apply(constant + 1), 1, 1e-6);
  }
}

TEST(Sampler, UnitsChangeNoBatch) {
  const auto batches = [](double unit) {
    const auto script = [unit](double& count, double action) {
      count = unit * (100 + action);
      return Step{.reward = unit * action};
    };
    Sampling run(Counter::task(5, script), {.envs = 2, .batch_steps = 40});
    std::vector<std::vector<float>> seen;
    for (int epoch = 0; epoch < 3; ++epoch) {
      const Batch& batch = run.collect(FixedActor(0, 1));
      seen.insert(seen.end(), {batch.observations, batch.rewards});
      run.sampler.accept();
    }
    return seen;
  };
  // Powers of two, which round alike.
  for (const double unit : {0x1p-60, 0x1p-17, 0x1p40}) EXPECT_EQ(batches(unit), batches(1)) << unit;
}

TEST(Sampler, AConstantRewardKeepsItsSign) {
  Sampling run(Counter::task(2), {.envs = 1, .batch_steps = 4, .reward_discount = 0});
  EXPECT_THAT(run.collect().rewards, testing::Each(10));
}

}  // namespace
}  // namespace keel
