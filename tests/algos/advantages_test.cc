#include <keel/algos/trpo.h>
#include <keel/value_functions/mlp_value_function.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

TEST(Advantages, BootstrapAtACutAndNotAtATermination) {
  Batch batch(2, 1, 1);
  batch.rewards = {1, 1};
  const std::vector<float> values = {0, 100};  // The second row is the next episode's first state.
  for (const auto& [ending, expected] : {std::pair{Ending::kCut, 6}, {Ending::kTerminated, 1}}) {
    batch.endings = {ending, Ending::kCut};
    EXPECT_EQ(
        generalized_advantages(batch, batch.rewards, values, std::vector{10.F, 0.F}, 0.5, 1)[0],
        expected);
  }
}

TEST(Advantages, MatchValuesWorkedOutByHand) {
  Batch batch(3, 1, 1);
  batch.rewards = {1, 2, 3};
  batch.endings = {Ending::kNone, Ending::kNone, Ending::kCut};
  const auto with_lambda = [&](double lambda) {
    return generalized_advantages(batch, batch.rewards, std::vector{4.F, 2.F, 6.F},
                                  std::vector{2.F, 6.F, 8.F}, 0.5, lambda);
  };
  // The surprises are 1 + 1 - 4, 2 + 3 - 2 and 3 + 4 - 6.
  EXPECT_THAT(with_lambda(0), ElementsAre(-2, 3, 1));
  EXPECT_THAT(with_lambda(0.5), ElementsAre(-1.1875, 3.25, 1));
  EXPECT_THAT(with_lambda(1), ElementsAre(-0.25, 3.5, 1));
}

// A Bandit's rows as one episode, with a value function that learns.
struct Episode : Bandit {
  Episode() { std::fill(batch.endings.begin(), batch.endings.end() - 1, Ending::kNone); }

  MlpValueFunction critic{{}, context};
  Agent learner{policy, critic, context};
};

TEST(Advantages, TheValueTargetsMayHaveALambdaOfTheirOwn) {
  const Episode episode;
  const auto with = [&](const AdvantageOptions& options) {
    return estimate_advantages(episode.batch, episode.learner, options);
  };
  const Samples low = with({.lambda = 0.3});
  const Samples high = with({.lambda = 0.9});
  const Samples mixed = with({.lambda = 0.3, .value_target_lambda = 0.9});
  EXPECT_GT(relative_error(low.returns, high.returns), 0.1);
  EXPECT_TRUE(mixed.advantages.equal(low.advantages));
  EXPECT_TRUE(mixed.returns.equal(high.returns));
  for (const char* const name : {"value_loss", "explained_variance"})
    EXPECT_EQ(mixed.metrics[name], high.metrics[name]);
}

TEST(Advantages, FittingFirstGivesTheSameCriticAndStepsOnItsAdvantages) {
  Episode plain;
  Episode first;
  Episode by_hand;
  Trpo::Options options;
  options.advantages.fit_value_first = false;
  const Metrics expected = Trpo(options, plain.learner).update(plain.batch);
  Trpo(options, {by_hand.policy, plain.critic, by_hand.context}).update(by_hand.batch);
  const Samples samples = estimate_advantages(by_hand.batch, by_hand.learner);
  by_hand.critic.fit(samples.states, samples.returns, 0);

  options.advantages.fit_value_first = true;
  const Metrics metrics = Trpo(options, first.learner).update(first.batch);
  EXPECT_TRUE(first.policy.parameters().equal(by_hand.policy.parameters()));
  EXPECT_FALSE(first.policy.parameters().equal(plain.policy.parameters()));
  EXPECT_TRUE(first.critic.predict(samples.states).equal(by_hand.critic.predict(samples.states)));
  EXPECT_EQ(metrics["value_loss"], expected["value_loss"]);
}

TEST(Advantages, CentringIgnoresScale) {
  Bandit bandit(continuous_spaces(), {}, 4);
  bandit.batch.rewards = {1, 2, 3, 4};
  const Tensor small = bandit.samples().advantages;
  bandit.batch.rewards = {100, 200, 300, 400};
  EXPECT_LT(relative_error(bandit.samples().advantages, small), 1e-6);
  EXPECT_NEAR(small[3].item<double>(), 1.5 / std::sqrt(1.25), 1e-6);
  EXPECT_THAT(
      download(estimate_advantages(bandit.batch, bandit.agent, {.center = false}).advantages),
      ElementsAre(100, 200, 300, 400));
}

TEST(Advantages, WithNoBaselineAreWholeReturns) {
  Bandit bandit(continuous_spaces(), {}, 3);
  bandit.batch.rewards = {4, 4, 4};
  bandit.batch.endings = {Ending::kNone, Ending::kNone, Ending::kTerminated};
  EXPECT_THAT(
      download(estimate_advantages(bandit.batch, bandit.agent, {0.5, 0.1, false}).advantages),
      ElementsAre(7, 6, 4));
}

TEST(Advantages, WithNoBaselineTheMeanReturnFollowsTheBatchsEdge) {
  Bandit bandit(continuous_spaces(), {}, 4);
  const auto returns = [&](double discount) {
    return download(
        estimate_advantages(bandit.batch, bandit.agent, {discount, 0, false}).advantages);
  };
  bandit.batch.rewards = {1, 2, 3, 4};
  bandit.batch.endings = {Ending::kNone, Ending::kTerminated, Ending::kNone, Ending::kCut};
  EXPECT_THAT(returns(0.5), ElementsAre(2, 2, 6, 6));
  bandit.batch.truncated[3] = 1;  // Nothing follows a time limit.
  EXPECT_THAT(returns(0.5), ElementsAre(2, 2, 5, 4));

  bandit.batch.truncated[3] = 0;
  bandit.batch.rewards = {1, 1, 1, 1};
  bandit.batch.endings[1] = Ending::kNone;
  EXPECT_THAT(returns(0.5), ElementsAre(2, 2, 2, 2));
  EXPECT_THAT(returns(1), ElementsAre(4, 3, 2, 1));
}

}  // namespace
}  // namespace keel
