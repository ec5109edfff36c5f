#include <keel/algos/npg.h>
#include <keel/algos/ppo.h>
#include <keel/algos/trpo.h>
#include <keel/algos/vpg.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

template <typename Type>
class EveryAlgorithm : public testing::Test {
 protected:
  [[nodiscard]] double first_log_std() const {
    return bandit_.policy.parameters()[-3].template item<double>();
  }

  Bandit bandit_{continuous_spaces(), {.network = {.hidden = {8}}}, 2000};
  Tensor start_ = bandit_.policy.parameters().clone();
  Type algorithm_{{}, bandit_.agent};
};
using Algorithms = testing::Types<Trpo, Npg, Vpg, Ppo>;
TYPED_TEST_SUITE(EveryAlgorithm, Algorithms, testing::internal::DefaultNameGenerator);

TYPED_TEST(EveryAlgorithm, NoiseFallsWhenItCosts) {
  const double before = this->first_log_std();
  const Metrics metrics = this->algorithm_.update(this->bandit_.batch);
  EXPECT_LT(this->first_log_std(), before);
  EXPECT_GT(metrics["improvement"], 0);
  EXPECT_GT(metrics["kl"], 0);
}

TYPED_TEST(EveryAlgorithm, AnEntropyBonusRaisesTheNoise) {
  typename TypeParam::Options options;
  options.surrogate.entropy_bonus = 10;
  const double before = this->first_log_std();
  TypeParam(options, this->bandit_.agent).update(this->bandit_.batch);
  EXPECT_GT(this->first_log_std(), before);
}

TYPED_TEST(EveryAlgorithm, EqualAdvantagesGiveNoStep) {
  std::ranges::fill(this->bandit_.batch.host.rewards, 3);
  EXPECT_EQ(this->algorithm_.update(this->bandit_.batch)["kl"], 0);
  EXPECT_TRUE(this->bandit_.policy.parameters().equal(this->start_));
}

TYPED_TEST(EveryAlgorithm, OneNanAdvantageRefusesTheUpdate) {
  const auto visit = [&](const State& state) { this->algorithm_.visit(state); };
  const Arrays before = State::save(visit);
  this->bandit_.batch.host.rewards[7] = std::nanf("");
  EXPECT_THAT(message_of<RefusedBatch>([&] { this->algorithm_.update(this->bandit_.batch); }),
              HasSubstr("an advantage is NaN"));
  EXPECT_TRUE(this->bandit_.policy.parameters().equal(this->start_));
  EXPECT_TRUE(State::save(visit) == before);
}

TEST(Trpo, TheStepFillsItsDecayedKlLimit) {
  Bandit bandit;
  Trpo::Options options;
  options.max_kl = 0.01;
  options.decay = {.steps = 1000, .floor = 0.1};
  options.cg.damping = 1e-3;
  bandit.batch.steps_before = 5000;
  EXPECT_THAT(Trpo(options, bandit.agent).update(bandit.batch)["kl"],
              AllOf(testing::Gt(5e-4), testing::Le(1e-3)));
}

TEST(Trpo, ARejectedStepIsLoggedAndChangesNothing) {
  const Bandit bandit;
  const Tensor start = bandit.policy.parameters().clone();
  Trpo::Options options;
  options.max_kl = 1e5;  // So long a step can only do harm.
  options.line_search.trials = 2;
  const Metrics metrics = Trpo(options, bandit.agent).update(bandit.batch);
  EXPECT_EQ(metrics["rejected"], 1);
  EXPECT_EQ(metrics["backtracks"], 2);
  EXPECT_TRUE(bandit.policy.parameters().equal(start));
}

TEST(Ppo, RowsPastTheClipGiveNoGradient) {
  const Tensor log_ratios = upload<float>({0.5, 1, 2, 0.5, 1, 2}, at::kCPU).log().requires_grad_();
  const Tensor advantages = upload<float>({1, 1, 1, -1, -1, -1}, at::kCPU);
  clipped_objectives(log_ratios, advantages, upload<float>({0.8, 1.2}, at::kCPU)).sum().backward();
  EXPECT_THAT(download(log_ratios.grad()),
              testing::Pointwise(testing::FloatEq(), {0.5, 1.0, 0.0, 0.0, -1.0, -2.0}));
}

class Learning : public testing::TestWithParam<std::string> {
 protected:
  static void expect_to_reach(const std::string& task, double score,
                              Config::Overrides overrides = {}) {
    overrides.insert(overrides.end(), {"total_steps=300000", "evaluation={every: 2, episodes: 5}",
                                       "evaluation.stop_at_return=" + std::to_string(score)});
    Trainer trainer(Config::preset(GetParam(), task, overrides));
    EXPECT_LT(trainer.evaluate(5).return_mean, score / 2);
    while (!trainer.finished()) trainer.run_epoch();
    EXPECT_GE(trainer.best_return(), score);
  }
};
INSTANTIATE_TEST_SUITE_P(, Learning, testing::Values("trpo", "npg", "vpg", "ppo"),
                         [](const auto& test) { return test.param; });

TEST_P(Learning, AContinuousTask) { expect_to_reach("InvertedPendulum-v5", 950); }
TEST_P(Learning, ADiscreteTask) { expect_to_reach("CartPole-v1", 475); }

TEST_P(Learning, WithTheOtherModels) {
  expect_to_reach("CartPole-v1", 475, {"value_function.type=zero", "policy.activation=relu"});
  expect_to_reach("InvertedPendulum-v5", 950,
                  {"value_function.type=linear", "policy.state_dependent_std=true"});
}

TEST(Surrogate, OutlivesTheSamplesThatItWasMadeFrom) {
  const Bandit bandit;
  Samples samples = bandit.samples();
  const Surrogate surrogate(bandit.agent, samples);
  const Tensor expected = surrogate.gradient();
  samples = {};
  EXPECT_TRUE(surrogate.gradient().equal(expected));
}

}  // namespace
}  // namespace keel
