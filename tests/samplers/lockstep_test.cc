#include <thread>

#include <keel/envs/checker.h>

#include "support/sampling.h"
#include "support/walkers.h"

namespace keel {
namespace {

using Autoreset = VectorEnvironment::Autoreset;
constexpr SamplerOptions kFiveWalkers{.envs = 5, .batch_steps = 200};

auto columns_of(const HostBatch& batch) {
  std::vector all = {copy_of(batch.observations), copy_of(batch.actions), copy_of(batch.rewards),
                     copy_of(batch.times), copy_of(batch.critic_observations)};
  for (const std::span<float> cost : batch.costs) all.push_back(copy_of(cost));
  for (const HostBatch::Bootstraps& own : batch.bootstraps) all.push_back(own.numbers);
  return std::tuple(all, copy_of(batch.endings), batch.steps_before);
}

std::vector<Metrics::Entry> entries_of(const Metrics& metrics) {
  return {metrics.begin(), metrics.end()};
}

void expect_same_batches(const Task& task, Autoreset mode, int batches) {
  Sampling threaded(task, kFiveWalkers);
  Sampling lockstep(InLockstep::task(task, mode), kFiveWalkers);
  for (int i = 0; i < batches; ++i) {
    const FixedActor actor(0.1, 1);
    ASSERT_EQ(columns_of(lockstep.collect(actor)), columns_of(threaded.collect(actor)))
        << "in batch " << i;
    if (batches > 1) {
      EXPECT_EQ(entries_of(lockstep.metrics), entries_of(threaded.metrics));
    }
    threaded.sampler.statistics.accept();
    lockstep.sampler.statistics.accept();
  }
  EXPECT_EQ(lockstep.evaluate(7).return_mean, threaded.evaluate(7).return_mean);
  EXPECT_EQ(entries_of(lockstep.evaluate(7).channels), entries_of(threaded.evaluate(7).channels));
}

TEST(Lockstep, GivesTheThreadedCollectorsBatchesWithSameStepResets) {
  expect_same_batches(walker_task(), Autoreset::kSameStep, 4);
  expect_same_batches(builtin_task("Hopper-v5"), Autoreset::kSameStep, 4);
  const auto diverging = [](double&, double action) {
    return Step{action, false, false, action > 0.9};
  };
  expect_same_batches(Counter::task(6, diverging), Autoreset::kSameStep, 4);
}

TEST(Lockstep, GivesThemWithNextStepResetsUntilAnEnvironmentPlaysOnBeyondItsRows) {
  expect_same_batches(walker_task(/*edge=*/kInfinity), Autoreset::kNextStep, 4);
  expect_same_batches(walker_task(), Autoreset::kNextStep, 1);
  expect_same_batches(builtin_task("Hopper-v5"), Autoreset::kNextStep, 1);
}

TEST(Lockstep, StepsBeyondTheRowsLeaveLaterBatchesAndReturnsTrue) {
  const auto script = [](double&, double action) {
    return Step{.reward = 1, .terminated = action > 0.5};
  };
  Sampling run(InLockstep::task(Counter::task(6, script), Autoreset::kNextStep), raw(4, 80));
  for (int i = 0; i < 20; ++i) {
    const HostBatch& batch = run.collect(FixedActor(0, 1));
    ASSERT_EQ(copy_of(batch.observations), copy_of(batch.times))
        << "a Counter observes its episode's length";
    ASSERT_THAT(copy_of(batch.rewards), testing::Each(1));
    ASSERT_EQ(run.metrics["return_mean"], run.metrics["episode_length_mean"]);
    std::vector<float> expected;
    for (int64_t row = 0; row < batch.rows_per_environment; ++row) {
      if (bootstraps(batch.endings[row])) expected.insert(expected.end(), 2, batch.times[row] + 1);
    }
    ASSERT_EQ(batch.bootstraps[0].numbers, expected);
  }
}

TEST(Lockstep, ResumesExactlyIfItsStateIsSavedAndElseStartsNewEpisodes) {
  for (const Autoreset mode : {Autoreset::kSameStep, Autoreset::kNextStep}) {
    for (const bool saves : {true, false}) {
      const Task task = InLockstep::task(walker_task(), mode, saves);
      Sampling first(task, kFiveWalkers);
      Sampling second(task, kFiveWalkers, 2, /*seed=*/9);
      for (int round = 0; round < 5; ++round) {
        first.collect(FixedActor(0, 1));
        first.sampler.statistics.accept();
        State::load(State::save([&](const State& state) { first.sampler.visit(state); }),
                    [&](const State& state) { second.sampler.visit(state); });
        const HostBatch& resumed = second.collect(FixedActor(0, 1));
        EXPECT_EQ(columns_of(resumed) == columns_of(first.collect(FixedActor(0, 1))), saves);
        for (int64_t row = 0; row < resumed.rows && !saves; row += resumed.rows_per_environment)
          EXPECT_EQ(resumed.times[row], 0);
      }
      EXPECT_THAT(check_environment(task), testing::IsEmpty());
    }
  }
}

TEST(Lockstep, StaysOnTheCallingThread) {
  const auto script = [caller = std::this_thread::get_id()](double&, double) {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return Step{};
  };
  Sampling run(InLockstep::task(Counter::task(50, script), Autoreset::kSameStep), raw(8, 400), 4);
  run.collect();
  EXPECT_EQ(run.evaluate(16).episodes, 16);
}

TEST(Lockstep, ASimulatorThatBreaksItsContractIsNamed) {
  struct Shrinking : InLockstep {
    using InLockstep::InLockstep;
    void step(std::span<const double> actions, std::span<Random> random,
              VectorStep& result) override {
      InLockstep::step(actions, random, result);
      result.costs.pop_back();
    }
  };
  Task task{.max_episode_steps = 9, .name = "Batched"};
  const auto expect_named = [&](const std::string& fault) {
    EXPECT_THAT(message_of<Error>([&] { Sampling(task, raw(2, 40)).collect(); }),
                AllOf(HasSubstr("Batched: "), HasSubstr(fault)));
    EXPECT_THAT(check_environment(task), testing::Contains(HasSubstr(fault)));
  };
  task.make_vector = [](int64_t count, int64_t limit) {
    return std::make_unique<Shrinking>(walker_task(), count, limit, Autoreset::kSameStep, true);
  };
  expect_named("in `costs`");
  task.make_vector = [](int64_t count, int64_t /*limit*/) {
    return std::make_unique<InLockstep>(walker_task(kInfinity), count, 1000, Autoreset::kSameStep,
                                        true);
  };
  expect_named("must truncate its episodes");
}

TEST(Lockstep, TheCheckerFindsFaultsOfResetsAndRows) {
  struct Faulty : VectorEnvironment {
    Faulty(int64_t limit, std::string fault) : limit(limit), fault(std::move(fault)) {}
    [[nodiscard]] Spaces spaces() const override {
      return {Box::symmetric(1), Box::symmetric(1), 0, {.costs = {"heat"}}};
    }
    [[nodiscard]] Autoreset autoreset() const override { return Autoreset::kSameStep; }
    void reset(std::span<Random> /*random*/, VectorStep& /*result*/) override { age = 0; }
    void step(std::span<const double> /*actions*/, std::span<Random> /*random*/,
              VectorStep& result) override {
      std::ranges::fill(result.steps, Step{.truncated = ++age >= limit});
      if (age >= limit && fault != "reset") age = 0;
      if (fault != "final") result.final_observations = result.observations;
      if (fault == "row" && result.costs.size() > 1) result.costs[1] = kInfinity;
    }
    int64_t limit;
    std::string fault;
    int64_t age = 0;
  };
  const auto problems = [](const std::string& fault) {
    return check_environment({.max_episode_steps = 7, .make_vector = [&](int64_t, int64_t limit) {
                                return std::make_unique<Faulty>(limit, fault);
                              }});
  };
  EXPECT_THAT(problems(""), testing::IsEmpty());
  EXPECT_THAT(problems("final"), ElementsAre(HasSubstr("`final_observations` was not written")));
  EXPECT_THAT(problems("reset"), ElementsAre(HasSubstr("must reset an environment by itself")));
  EXPECT_THAT(problems("row"), ElementsAre(HasSubstr("environment 1 of 3, cost/heat is")));
}

}  // namespace
}  // namespace keel
