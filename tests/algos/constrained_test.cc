#include <numeric>

#include <keel/algos/trpo_lagrangian.h>
#include <keel/core/text.h>

#include "support/tensor_fixtures.h"
#include "support/walkers.h"

namespace keel {
namespace {

// One environment's batches of `rows`, in episodes of `length` that cost 1 a step from `from` on.
std::vector<double> estimates(int64_t rows, int64_t length, int64_t time_limit, int64_t from) {
  const Batch whole({.rows = rows, .time_limit = time_limit}, continuous_spaces(), at::kCPU);
  const HostBatch& batch = whole.host;
  std::vector<float> costs(rows);
  Collectives ranks;
  EpisodeCost cost;
  std::vector<double> means;
  for (int64_t step = 0; step < 10 * length;) {
    for (int64_t row = 0; row < rows; ++row, ++step) {
      batch.times[row] = static_cast<float>(step % length);
      batch.endings[row] = (step + 1) % length == 0 ? Ending::kTerminated : Ending::kNone;
      costs[row] = step % length >= from ? 1 : 0;
    }
    cost.add(batch, costs, ranks);
    means.push_back(cost.mean());
  }
  EXPECT_EQ(cost.total(), 10 * (length - from));
  return means;
}

TEST(EpisodeCost, NeedsNoEpisodeToEnd) {
  EXPECT_THAT(estimates(10, 100, 100, 0), testing::Each(100));
  EXPECT_THAT(estimates(200, 100, 1000, 60), testing::Each(40));
}

TEST(EpisodeCost, CountsTheStepsSoFarIfThereIsNoTimeLimit) {
  const std::vector<double> means = estimates(25, 100, 1e15, 0);
  EXPECT_THAT(std::vector(means.begin(), means.begin() + 6),
              ElementsAre(25, 50, 75, 100, 100, 100));
}

TEST(EpisodeCost, SpansAnEpisodeWhoseCostComesLate) {
  const std::vector<double> means = estimates(10, 100, 100, 50);
  const std::vector last(means.end() - 10, means.end());
  EXPECT_THAT(last, testing::Each(testing::DoubleNear(50, 15)));
  EXPECT_NEAR(std::accumulate(last.begin(), last.end(), 0.0) / 10, 50, 0.1);
}

TEST(EpisodeCost, ItsUnitGetsOverOneHugeStep) {
  const Batch batch({.rows = 1000}, continuous_spaces(), at::kCPU);
  std::vector<float> costs(1000);
  std::fill_n(costs.begin(), 250, 0.5);
  Collectives ranks;
  EpisodeCost cost;
  for (int epoch = 0; epoch < 40; ++epoch) {
    costs.back() = epoch == 3 ? 2500 : 0;
    cost.add(batch.host, costs, ranks);
  }
  EXPECT_NEAR(cost.unit(), 0.75, 1e-3);
}

TEST(Multiplier, FollowsThePidRuleWithinItsBounds) {
  Multiplier multiplier({.ki = 1, .kp = 2, .kd = 0.25});
  EXPECT_DOUBLE_EQ(multiplier.update(-0.5), 0);
  EXPECT_DOUBLE_EQ(multiplier.update(0.5), std::expm1(0.5 + 1 + 0.25));
  EXPECT_DOUBLE_EQ(multiplier.update(0.25), std::expm1(0.75 + 0.5));
  EXPECT_DOUBLE_EQ(multiplier.update(0), std::expm1(0.75));
  for (int i = 0; i < 1000; ++i) ASSERT_LT(multiplier.update(2), 20);
  EXPECT_DOUBLE_EQ(multiplier.update(-0.5), std::expm1(2.5 - 1));
}

Config limited_walker(const std::string& algorithm, Config::Overrides overrides) {
  Registry registry;
  // With an edge, walking off it would be a way to save costs.
  registry.add_task("walker", "", walker_task(/*edge=*/kInfinity));
  overrides.insert(overrides.begin(),
                   {"sampler={envs: 4, batch_steps: 1024}", "policy.hidden=[8]", "threads=1",
                    "value_function={hidden: [16], epochs: 2}", "evaluation.every=0"});
  return Config::preset(algorithm, "walker", overrides, registry);
}

class Constrained : public testing::TestWithParam<std::string> {};
INSTANTIATE_TEST_SUITE_P(, Constrained, testing::Values("cpo", "trpo_lagrangian"),
                         [](const auto& test) { return test.param; });

TEST_P(Constrained, ReachesTwoLimitsFromAnInfeasibleStart) {
  for (const char* const seed : {"seed=1", "seed=2", "seed=3"}) {
    SCOPED_TRACE(seed);
    // Without limits, the best policy spends an effort of about 3.8.
    Trainer trainer(limited_walker(
        GetParam(), {seed, "algo={limits: {effort: 3.2, far: 4}, decay_steps: 150000}",
                     "policy={log_std_steps: 150000, final_log_std: -2}"}));
    const Evaluation before = trainer.evaluate(500, /*stochastic=*/true);
    ASSERT_GT(before.channels["cost/effort"], 3.2);
    ASSERT_GT(before.channels["cost/far"], 4);
    run_epochs(trainer, 150);
    const Evaluation after = trainer.evaluate(500, /*stochastic=*/true);
    EXPECT_THAT(after.channels["cost/effort"], testing::AllOf(testing::Gt(1.6), testing::Le(3.2)));
    EXPECT_LE(after.channels["cost/far"], 4);
    EXPECT_GT(after.return_mean, before.return_mean + 2);
  }
}

TEST_P(Constrained, ALimitThatNeverBindsGivesTrposStep) {
  const auto step = [](const std::string& algorithm, const std::string& limits) {
    Trainer trainer(limited_walker(
        algorithm, {"algo={max_kl: 0.01, fit_value_first: false}",
                    "algo={cg_iterations: 15, cg_damping: 0.1, cg_max_curvature: null}",
                    "policy.log_std_steps=0", "sampler.spike_shrinkage=0", limits}));
    const Tensor start = trainer.policy().parameters().clone();
    trainer.run_epoch();
    return trainer.policy().parameters() - start;
  };
  EXPECT_LT(relative_error(step(GetParam(), "algo.limits.far=1e6"), step("trpo", "seed=1")), 1e-2);
}

TEST_P(Constrained, LogsEachCostBesideItsLimit) {
  Trainer trainer(limited_walker(GetParam(), {"algo.limits={effort: 2, far: null}"}));
  const Metrics first = trainer.run_epoch();
  const Metrics second = trainer.run_epoch();
  EXPECT_EQ(second["limit/effort"], 2);
  EXPECT_TRUE(std::isnan(second["limit/far"]));
  EXPECT_NEAR(second["cost_estimate/effort"], second["cost/effort"], 0.05 * second["cost/effort"]);
  const double spent = second["cost/effort"] * second["episodes"];
  EXPECT_NEAR(second["cost_total/effort"] - first["cost_total/effort"], spent, 0.05 * spent);
}

TEST_P(Constrained, OnlyAnEvaluationWithinTheLimitsIsBest) {
  for (const double limit : {-1.0, 100.0}) {
    Trainer trainer(limited_walker(GetParam(), {concat("algo.limits.far=", limit),
                                                "evaluation={every: 1, stop_at_return: -100}"}));
    const Metrics metrics = trainer.run_epoch();
    EXPECT_EQ(trainer.best_return(), limit > 0 ? metrics["eval_return"] : -kInfinity);
    EXPECT_EQ(trainer.finished(), limit > 0);
    EXPECT_GE(metrics["eval_cost/far"], 0);
  }
}

TEST_P(Constrained, AMissingLimitOrCostListsTheTasksCosts) {
  const auto fault = [](const Config& config) { return message_of([&] { Trainer{config}; }); };
  EXPECT_THAT(fault(limited_walker(GetParam(), {})), HasSubstr("costs are far, effort"));
  EXPECT_THAT(fault(limited_walker(GetParam(), {"algo.limits.speed=1"})),
              HasSubstr("algo.limits.speed names no cost; the task's costs are far, effort"));
  EXPECT_THAT(fault(Config::preset(GetParam(), "Pendulum-v1")), HasSubstr("has no costs"));
}

}  // namespace
}  // namespace keel
