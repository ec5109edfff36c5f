#include <keel/samplers/sampler.h>

#include <atomic>
#include <cmath>
#include <numeric>
#include <set>
#include <thread>

#include <keel/core/warnings.h>

#include "support/sampling.h"
#include "support/walkers.h"

namespace keel {
namespace {

TEST(Sampler, TheObservationAtATimeLimitServesOnlyToBootstrap) {
  Sampling run(Counter::task(3), raw(1, 7));
  const HostBatch& batch = run.collect();
  EXPECT_THAT(copy_of(batch.observations), ElementsAre(0, 1, 2, 0, 1, 2, 0));
  EXPECT_THAT(batch.bootstraps[0].numbers, ElementsAre(3, 3, 3, 3, 1, 1));
  using enum Ending;
  EXPECT_THAT(copy_of(batch.endings),
              ElementsAre(kNone, kNone, kTimeLimit, kNone, kNone, kTimeLimit, kCut));
  EXPECT_EQ(run.metrics["return_mean"], 3);
  EXPECT_EQ(run.collect().observations[0], 1) << "the episode goes on in the next batch";
}

TEST(Sampler, EpisodeStepsCutsTrainingAloneAndNeverLengthensAnEpisode) {
  for (const auto& [option, length] : {std::pair{0, 5}, {2, 2}, {9, 5}}) {
    SamplerOptions options = raw(1, 10);
    options.episode_steps = option;
    Sampling run(Counter::task(5), options);
    EXPECT_EQ(run.collect().endings[length - 1], Ending::kTimeLimit);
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
  const HostBatch& batch = run.collect(FixedActor(5));
  EXPECT_THAT(copy_of(batch.actions), ElementsAre(5, 5));
  EXPECT_THAT(copy_of(batch.rewards), ElementsAre(1, 1));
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
    const HostBatch& batch = run.collect();
    for (int64_t row = 0; row < 4; ++row) firsts.insert(batch.observations[row * 9]);
  }
  EXPECT_EQ(firsts.size(), 8);
}

TEST(Sampler, GivesTheSameBitsAtAnyThreadCount) {
  const auto outcome = [](int threads) {
    Sampling run(builtin_task("Hopper-v5"), {.envs = 6, .batch_steps = 240}, threads);
    for (int epoch = 0; epoch < 3; ++epoch) {
      run.collect(FixedActor(0, 1));
      run.sampler.statistics.accept();
    }
    const HostBatch& batch = run.batch;
    return std::tuple(copy_of(batch.observations), copy_of(batch.actions), copy_of(batch.rewards),
                      run.evaluate(5).return_std,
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
  const HostBatch& batch = run.collect();
  EXPECT_EQ(run.metrics["divergences"], 3);
  EXPECT_THAT(copy_of(batch.rewards), ElementsAre(1, 0, 1, 0, 1, 0));
  EXPECT_THAT(copy_of(batch.observations), ElementsAre(0, 1, 0, 1, 0, 1));
  EXPECT_THAT(batch.bootstraps[0].numbers, testing::IsEmpty());
  EXPECT_EQ(batch.endings[1], Ending::kDiverged);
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
  EXPECT_THAT(copy_of(run.collect().rewards), testing::Each(testing::FloatNear(1 / 0.25, 1e-5)));
}

TEST(Evaluator, StopsOnlyEpisodesThatHaveNoLimitAndOutlastTrainings) {
  const auto ending_at = [](double length) {
    return [length](double& count, double) { return Step{1, count == length}; };
  };
  EXPECT_EQ(Sampling(Counter::task(1000000), raw(1, 2)).evaluate(1).return_mean, 1000000);
  EXPECT_EQ(Sampling(Counter::task(Task().max_episode_steps, ending_at(1440)), raw(1, 2))
                .evaluate(1)
                .return_mean,
            1440);

  Sampling run(Counter::task(kNoTimeLimit, ending_at(30000)), raw(1, 30000));
  std::vector<std::string> said;
  on_warning([&](const std::string& message) { said.push_back(message); });
  const Evaluation stopped = run.evaluate(2);
  on_warning({});
  EXPECT_EQ(stopped.length_mean, Evaluator::kShortestCap);
  EXPECT_EQ(stopped.unfinished, 2);
  EXPECT_THAT(said, ElementsAre(HasSubstr("stopped 2 of 2 episodes after 10,000 steps")));
  run.collect();
  EXPECT_EQ(run.evaluate(1).length_mean, 30000);
}

TEST(Evaluator, ANanIsAnError) {
  for (const bool in_reward : {true, false}) {
    const auto script = [&](double& count, double) {
      if (!in_reward) count = kMissing;
      return Step{in_reward ? kMissing : 1};
    };
    EXPECT_THAT(
        message_of<Error>([&] { Sampling(Counter::task(5, script), raw(1, 2)).evaluate(1); }),
        HasSubstr("NaN"));
  }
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
  for (const double constant : {0.0, 1.3, 1e6}) {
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
      const HostBatch& batch = run.collect(FixedActor(0, 1));
      seen.insert(seen.end(), {copy_of(batch.observations), copy_of(batch.rewards)});
      run.sampler.statistics.accept();
    }
    return seen;
  };
  // Powers of two, which round alike.
  for (const double unit : {0x1p-60, 0x1p-17, 0x1p40}) EXPECT_EQ(batches(unit), batches(1)) << unit;
}

TEST(Sampler, AConstantRewardKeepsItsSign) {
  Sampling run(Counter::task(2), {.envs = 1, .batch_steps = 4, .reward_discount = 0});
  EXPECT_THAT(copy_of(run.collect().rewards), testing::Each(10));
}

TEST(Normalizer, WhatFloat32CannotResolveIsConstant) {
  EXPECT_EQ(fitted({{0.3 - 1e-9, 0.3 + 1e-9}}).scale()[0], 0);
  EXPECT_NEAR(fitted({{-1e-9, 1e-9}}).scale()[0], 1e9, 1);
  EXPECT_NEAR(fitted({{0.3 - 1e-5, 0.3 + 1e-5}}).scale()[0], 1e5, 1);
}

// One-step episodes that pay ±1, except at the steps for which `other` gives a number.
struct Bets : Sampling {
  explicit Bets(const std::function<double(int64_t)>& other)
      : Sampling(Counter::task(1,
                               [other, steps = std::make_shared<int64_t>()](double&, double) {
                                 const double special = other(++*steps);
                                 return Step{special != 0 ? special : *steps % 2 == 0 ? 1 : -1};
                               }),
                 {.envs = 1, .batch_steps = 1000, .normalize_observations = false}) {}

  // What a reward of 1 becomes in the next batch.
  double next_scale() {
    const double scale = collect().rewards[1];
    sampler.statistics.accept();
    return scale;
  }
};

TEST(Rewards, ARareLossKeepsItsWeight) {
  Bets run([](int64_t step) { return step == 500 ? -1000 : 0; });
  const HostBatch& batch = run.collect();
  EXPECT_NEAR(batch.rewards[499] / batch.rewards[1], -1000, 0.01);
}

TEST(Rewards, ABatchThatLacksTheRareLossTakesAShortStep) {
  Bets run([](int64_t step) { return step == 1500 ? -1e4 : 0; });
  std::vector<double> shares;
  for (int batch = 0; batch < 9; ++batch) {
    run.next_scale();
    shares.push_back(run.batch.kl_share);
  }
  const auto small = AllOf(testing::Gt(0), testing::Lt(0.01));
  EXPECT_THAT(shares, ElementsAre(1, 1, small, small, small, small, small, small, 1));
}

TEST(Rewards, TheScaleRecoversFromAnOutlierWheneverItComes) {
  for (const int64_t when : {5, 7500}) {
    for (const double outlier : {-1e6, 1e20}) {
      Bets run([=](int64_t step) { return step == when ? outlier : 0; });
      for (int64_t batch = 0; batch < when / 1000 + 7; ++batch) run.next_scale();
      EXPECT_NEAR(run.next_scale(), 1, 0.01) << outlier << " at " << when;
    }
  }
}

TEST(Rewards, ALargeOneThatKeepsComingSetsTheScale) {
  Bets run([](int64_t step) { return step % 10000 == 500 ? 1e4 : 0; });
  for (int batch = 0; batch < 20; ++batch) run.next_scale();
  for (int batch = 0; batch < 40; ++batch) EXPECT_NEAR(run.next_scale(), 0.01, 0.003);
}

TEST(Sampler, EpisodesOfOneLengthAreStaggeredAndOnlyWholeOnesAreCounted) {
  const auto script = [](double& count, double) { return Step{1, count == 400}; };
  for (const Task& task :
       {Counter::task(400), Counter::task(kNoTimeLimit, script), Counter::task(1000, script)}) {
    for (const Task& form :
         {task, InLockstep::task(task, VectorEnvironment::Autoreset::kNextStep)}) {
      Sampling run(form, {.envs = 32, .batch_steps = 1600, .normalize_observations = false});
      for (int epoch = 0; epoch < 32; ++epoch) {
        const HostBatch& batch = run.collect();
        if (run.metrics["episodes"] > 0) {
          EXPECT_EQ(run.metrics["episode_length_mean"], 400);
        }
        EXPECT_LE(std::ranges::count(batch.endings, Ending::kTimeLimit), run.metrics["episodes"]);
        if (epoch < 16) continue;
        EXPECT_NEAR(std::accumulate(batch.times.begin(), batch.times.end(), 0.0) / 1600, 200, 35);
      }
    }
  }
}

TEST(Sampler, ATaskThatSavesNothingStartsNewEpisodes) {
  struct Forgetful : Counter {
    Forgetful() : Counter({}) {}
    // NOLINTNEXTLINE(bugprone-parent-virtual-call): as a task with no `visit` of its own has it.
    void visit(const State& state) override { Environment::visit(state); }
  };
  const Task task{[] { return std::make_unique<Forgetful>(); }, 100};
  Sampling first(task, raw(1, 5));
  Sampling second(task, raw(1, 5));
  first.collect();
  State::load(State::save([&](const State& state) { first.sampler.visit(state); }),
              [&](const State& state) { second.sampler.visit(state); });
  EXPECT_FALSE(second.sampler.restores_episodes());
  EXPECT_THAT(copy_of(second.collect().observations), ElementsAre(0, 1, 2, 3, 4));
}

TEST(Spaces, RangeUnitsPutZeroInsideEveryKindOfBound) {
  const Spaces spaces{
      {}, {{0, -400, 10, -kInfinity, -3e38, 7}, {500, 400, kInfinity, kInfinity, 3e38, 7}}};
  std::vector<double> taken(6);
  spaces.to_task(std::vector<float>(6, 0), spaces.range_units(), taken);
  EXPECT_THAT(taken, ElementsAre(250, 0, 11, 0, 0, 7));
  spaces.to_task(std::vector<float>(6, -2), spaces.range_units(), taken);
  EXPECT_THAT(taken, ElementsAre(0, -400, 10, -2, -2, 7));
}

}  // namespace
}  // namespace keel
