#include <keel/algos/fisher.h>
#include <keel/algos/surrogate.h>
#include <keel/optimizers/hessian_vector_product.h>
#include <keel/tensors/autograd.h>
#include <keel/tensors/transfer.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

std::unique_ptr<Bandit> bandit_with(Head head, int64_t rows = 300) {
  return std::make_unique<Bandit>(
      head == Head::kLogits ? Spaces::discrete(Box::symmetric(5), 3) : continuous_spaces(),
      MlpPolicy::Options{.network = {.hidden = {8, 7}},
                         .state_dependent_std = head == Head::kMeanAndLogStd},
      rows);
}

// From its definition, mean E[∇ log π ∇ log πᵀ], in float64 and with first derivatives only.
Tensor dense_fisher(const Policy& policy, const States& states) {
  const Tensor leaf = policy.parameters().to(at::kDouble).requires_grad_();
  Tensor fisher = at::zeros({leaf.numel(), leaf.numel()}, at::kDouble);
  const auto add = [&](const Tensor& value, const Tensor& weight) {
    const Tensor slope = differentiate(value, {leaf}, Graph::kKeep)[0];
    fisher += weight.detach() * slope.outer(slope);
  };
  for (int64_t row = 0; row < states.rows(); ++row) {
    States one = states.slice(row, row + 1);
    one.observations = one.observations.to(at::kDouble);
    const Distribution each = policy.distribution(leaf, one);
    for (int64_t i = 0; i < each.location().numel(); ++i) {
      const Tensor location = each.location().flatten()[i];
      if (each.is_gaussian()) {
        const Tensor log_std = each.log_std().flatten()[i];
        add(location, (-2 * log_std).exp());
        add(log_std, at::full({}, 2.0));
      } else {
        add(location, location.exp());
      }
    }
  }
  return fisher / states.rows();
}

class EveryHead : public testing::TestWithParam<Head> {};
INSTANTIATE_TEST_SUITE_P(, EveryHead,
                         testing::Values(Head::kMean, Head::kMeanAndLogStd, Head::kLogits),
                         [](const auto& test) {
                           return (std::array{"Gaussian", "StateStd", "Categorical"})[test.index];
                         });

TEST_P(EveryHead, BothFisherProductsEqualTheDenseMatrix) {
  const auto bandit = bandit_with(GetParam());
  const Samples samples = bandit->samples();
  for (const int stride : {1, 4}) {
    const Tensor fisher = dense_fisher(bandit->policy, samples.states.slice(0, 300, stride));
    for (const FisherMethod method : {FisherMethod::kAutograd, FisherMethod::kClosedForm}) {
      const FisherProduct product(bandit->agent, samples, {method, stride});
      std::vector<Tensor> columns;
      for (const Tensor& unit : at::eye(fisher.size(0)).unbind()) columns.push_back(product(unit));
      const double error = relative_error(at::stack(columns), fisher);
      EXPECT_LT(error, 1e-5);
      std::cout << "relative error " << error << '\n';
    }
  }
}

TEST_P(EveryHead, BothFisherProductsAgreeOverUnevenShards) {
  const auto bandit = bandit_with(GetParam(), 3077);
  const Samples samples = bandit->samples();
  const Tensor vector = at::ones_like(bandit->policy.parameters());
  const auto product = [&](FisherMethod method) {
    return FisherProduct(bandit->agent, samples, {method})(vector);
  };
  EXPECT_LT(relative_error(product(FisherMethod::kAutograd), product(FisherMethod::kClosedForm)),
            1e-5);
}

TEST_P(EveryHead, TheExplicitGradientEqualsAutograds) {
  const auto bandit = bandit_with(GetParam());
  const Samples samples = bandit->samples();
  const auto objective = [&](const Distribution& each) {
    return (each.log_probability(samples.actions) * samples.advantages + each.entropy()).mean();
  };
  EXPECT_LT(relative_error(bandit->policy.gradient(samples.states, objective),
                           bandit->policy.Policy::gradient(samples.states, objective)),
            1e-5);
}

TEST_P(EveryHead, TheEigenActorActsLikeTheTensorActor) {
  const auto bandit = bandit_with(GetParam());
  const auto fast = bandit->policy.actor();
  const auto plain = bandit->policy.Policy::actor();
  std::vector<float> actual(bandit->batch.action_size);
  std::vector<float> expected = actual;
  for (size_t row = 0; row < 100; ++row) {
    const std::span observation = bandit->batch.host.observations.subspan(5 * row, 5);
    std::array noise = {Random(row, "test"), Random(row, "test")};
    fast->act(observation, row % 2 == 0 ? &noise[0] : nullptr, actual);
    plain->act(observation, row % 2 == 0 ? &noise[1] : nullptr, expected);
    ASSERT_THAT(actual, testing::Pointwise(testing::FloatNear(1e-5), expected));
  }
}

TEST_P(EveryHead, SampledActionsFollowTheLearnersDistribution) {
  const auto bandit = bandit_with(GetParam(), 20000);
  const Samples samples = bandit->samples();
  const Distribution each = bandit->policy.evaluate(bandit->policy.parameters(), samples.states);
  // Under the right distribution the score has mean zero, within a few standard errors.
  const Tensor score = bandit->policy.gradient(samples.states, [&](const Distribution& d) {
    return d.log_probability(samples.actions).mean();
  });
  EXPECT_LT(score.abs().max().item<double>(), 0.05);
  EXPECT_NEAR(-each.log_probability(samples.actions).mean().item<double>(),
              each.entropy().mean().item<double>(), 0.04);
}

TEST(GaussianPolicy, TheFisherHasTwoOnTheLogStdDiagonalAndNothingBeyondTheBounds) {
  const Bandit bandit;
  const Samples samples = bandit.samples();
  bandit.policy.parameters().slice(0, -3).copy_(at::tensor({-110.F, 0.5F, 90.F}));
  const Tensor log_stds = at::zeros_like(bandit.policy.parameters());
  log_stds.slice(0, -3).fill_(1);
  for (const FisherMethod method : {FisherMethod::kAutograd, FisherMethod::kClosedForm}) {
    const Tensor product = FisherProduct(bandit.agent, samples, {method})(log_stds);
    EXPECT_THAT(download(product.slice(0, -3)), ElementsAre(0, testing::FloatNear(2, 1e-5), 0));
    EXPECT_TRUE(product.isfinite().all().item<bool>());
  }
}

TEST(GaussianPolicy, AnExtremeLogStdIsBoundedAlikeInSamplingAndKl) {
  const Bandit bandit;
  const Tensor observations = at::zeros({1, 5});
  const auto outcome = [&](float low, float high) {
    bandit.policy.parameters().slice(0, -3).copy_(at::tensor({low, 0.F, high}));
    std::vector<float> action(3);
    Random noise(1, "test");
    bandit.policy.actor()->act(download(observations), &noise, action);
    return std::pair(action, bandit.policy.evaluate(bandit.policy.parameters(), {observations}));
  };
  const auto [action, extreme] = outcome(-110, 90);
  const auto [bounded_action, bounded] = outcome(kMinLogStd, kMaxLogStd);
  EXPECT_EQ(action, bounded_action);
  EXPECT_EQ(extreme.kl(bounded).item<double>(), 0);
}

TEST(Distribution, AChoiceMaskedWithMinusInfinityIsAsIfAbsent) {
  const auto measure = [](const Tensor& mask) {
    const Tensor point = at::tensor({0.3F, -0.4F});
    const auto objective = [&](const Tensor& logits) {
      const auto policy = Distribution::categorical(at::cat({logits, mask}).unsqueeze(0));
      return (policy.detach().kl(policy) + policy.entropy() +
              policy.log_probability(at::ones({1, 1})))
          .sum();
    };
    const Tensor curvature = HessianVectorProduct(objective, point)(at::tensor({1.F, 0.F}));
    return at::cat({objective(point).view({1}), curvature});
  };
  EXPECT_LT(relative_error(measure(at::full({1}, -kInfinity)), measure(at::empty({0}))), 1e-6);
}

// A Bandit whose masks allow the actions that were taken, and half of the others.
std::unique_ptr<Bandit> masked_bandit(const std::vector<int>& counts) {
  Spaces spaces = Spaces::multi_discrete(Box::symmetric(5), counts);
  spaces.channels.action_mask = true;
  auto bandit =
      std::make_unique<Bandit>(spaces, MlpPolicy::Options{.network = {.hidden = {6}}}, 60);
  const Tensor mask = bandit->batch.states.action_mask.view({60, std::ssize(counts), -1});
  mask.copy_(at::rand(mask.sizes()) < 0.5)
      .scatter_(2, bandit->batch.actions.to(at::kLong).unsqueeze(2), 1);
  return bandit;
}

TEST(Masks, BothFisherProductsEqualTheDenseMatrix) {
  for (const std::vector<int>& counts : {std::vector{4}, {2, 4, 3}}) {
    const auto bandit = masked_bandit(counts);
    const Samples samples = bandit->samples();
    const Tensor fisher = dense_fisher(bandit->policy, samples.states);
    EXPECT_GT(relative_error(dense_fisher(bandit->policy, {samples.states.observations}), fisher),
              0.1);
    for (const FisherMethod method : {FisherMethod::kAutograd, FisherMethod::kClosedForm}) {
      const FisherProduct product(bandit->agent, samples, {method});
      std::vector<Tensor> columns;
      for (const Tensor& unit : at::eye(fisher.size(0)).unbind()) columns.push_back(product(unit));
      const double error = relative_error(at::stack(columns), fisher);
      EXPECT_LT(error, 1e-5);
      std::cout << "relative error " << error << '\n';
    }
  }
}

TEST(Masks, AMaskedLogitGetsNoGradientAndNoNanHoweverLargeItIs) {
  const Tensor mask = at::tensor({1, 0, 1}).to(at::kBool);
  const auto objective = [&](const Tensor& logits) {
    const Distribution policy = Distribution::categorical(logits.unsqueeze(0)).masked(mask);
    return (policy.detach().kl(policy) + policy.entropy() +
            policy.log_probability(at::zeros({1, 1})))
        .sum();
  };
  const auto derivatives = [&](float masked) {
    const Tensor leaf = at::tensor({0.3F, masked, -0.4F}).requires_grad_();
    return at::stack({differentiate(objective(leaf), {leaf}).front(),
                      HessianVectorProduct(objective, leaf)(at::tensor({1.F, 5.F, 0.F}))});
  };
  const Tensor expected = derivatives(0);
  EXPECT_THAT(download(expected.ne(0)), ElementsAre(1, 0, 1, 1, 0, 1));
  for (const float masked : {-1e30F, 1e30F}) EXPECT_TRUE(derivatives(masked).equal(expected));
}

TEST(Masks, ForwardAloneIsRefused) {
  const auto bandit = masked_bandit({4});
  EXPECT_THAT(message_of<Error>([&] {
                return bandit->policy.forward(bandit->policy.parameters(), at::ones({1, 5}));
              }),
              HasSubstr("call distribution"));
}

TEST(MlpPolicy, AScheduledLogStdLearnsOnlyItsDifferences) {
  Bandit bandit(continuous_spaces(), {.network = {.hidden = {8}},
                                      .initial_log_std = -1,
                                      .log_std_steps = 1200,
                                      .final_log_std = -3});
  const Samples samples = bandit.samples();
  const auto noise_of = [](const Tensor& flat) { return flat.slice(0, -3); };
  const Tensor gradient = Surrogate(bandit.agent, samples).gradient();
  EXPECT_GT(noise_of(gradient).norm().item<double>(), 1e-3);
  EXPECT_NEAR(noise_of(gradient).sum().item<double>(), 0, 1e-6);
  const Tensor vector = at::linspace(-1, 2, gradient.size(0));
  const auto product = [&](FisherMethod method) {
    return FisherProduct(bandit.agent, samples, {method})(vector);
  };
  EXPECT_LT(relative_error(noise_of(product(FisherMethod::kClosedForm)),
                           noise_of(product(FisherMethod::kAutograd))),
            1e-4);
  noise_of(bandit.policy.parameters()).fill_(-1)[0] += 0.3;
  for (const auto& [steps, mean] :
       {std::pair{300, -1.425}, {600, -1.95}, {5000, -3}}) {  // From -0.9
    bandit.policy.follow_schedule(
        {.rows = bandit.context.batch_rows, .steps_before = steps - bandit.context.batch_rows});
    EXPECT_NEAR(noise_of(bandit.policy.parameters())[0].item<double>(), mean + 0.2, 1e-6);
  }
}

TEST(MlpPolicy, InputWeightScaleChangesOnlyTheFirstMatrix) {
  const Bandit bandit;
  const Tensor expected = MlpPolicy({}, bandit.context).parameters().clone();
  expected.slice(0, 0, int64_t{5} * 64).mul_(0.5);
  EXPECT_TRUE(MlpPolicy({.input_weight_scale = 0.25}, bandit.context).parameters().equal(expected));
}

TEST(MlpPolicy, SeveralChoicesAreIndependentAndKeepTheirCounts) {
  const Bandit bandit(Spaces::multi_discrete(Box::symmetric(5), {2, 4, 3}),
                      {.network = {.hidden = {8}}});
  const Samples samples = bandit.samples();
  EXPECT_THAT(download(samples.actions.amax(0)), ElementsAre(1, 3, 2));
  const Distribution uniform =
      bandit.policy.evaluate(at::zeros_like(bandit.policy.parameters()), samples.states);
  EXPECT_NEAR(uniform.entropy()[0].item<double>(), std::log(24), 1e-5);
  EXPECT_NEAR(uniform.log_probability(samples.actions).mean().item<double>(), -std::log(24), 1e-5);
  const Tensor gradient = Surrogate(bandit.agent, samples).gradient();
  const auto product = [&](FisherMethod method) {
    return FisherProduct(bandit.agent, samples, {method})(gradient);
  };
  EXPECT_LT(relative_error(product(FisherMethod::kClosedForm), product(FisherMethod::kAutograd)),
            1e-5);
}

}  // namespace
}  // namespace keel
