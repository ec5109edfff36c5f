#include <keel/optimizers/adam.h>
#include <keel/optimizers/hessian_vector_product.h>
#include <keel/optimizers/minibatches.h>
#include <keel/optimizers/trust_region.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

TEST(ConjugateGradients, EqualsADirectSolve) {
  at::manual_seed(1);
  const Tensor root = at::randn({40, 40}, at::kDouble);
  const Tensor matrix = root.mm(root.t());
  const Tensor b = at::randn({40}, at::kDouble);
  const CgSummary result =
      conjugate_gradients([&](const Tensor& v) { return matrix.mv(v); }, b,
                          {.iterations = 500, .damping = 0.1, .tolerance = 1e-14});
  const Tensor expected = at::linalg_solve(matrix + 0.1 * at::eye(40, at::kDouble), b);
  EXPECT_LT(relative_error(result.solution, expected), 1e-10);
  EXPECT_NEAR(result.curvature, expected.dot(b).item<double>(), 1e-8);
  EXPECT_LT(result.iterations, 500);
  EXPECT_FALSE(result.non_positive_curvature);
}

TEST(ConjugateGradients, StopsAtTheFirstIterateThatHasTheMostCurvature) {
  const Tensor diagonal = at::logspace(0, 3, 30, 10, at::kDouble);
  const auto solve = [&](CgOptions options) {
    options.damping = 0.1;
    return conjugate_gradients([&](const Tensor& v) { return diagonal * v; },
                               at::ones_like(diagonal), options);
  };
  const CgSummary fifth = solve({.iterations = 5});
  const CgSummary sixth = solve({.iterations = 6});
  const CgSummary stopped = solve({.max_curvature = (fifth.curvature + sixth.curvature) / 2});
  EXPECT_EQ(stopped.iterations, 6);
  EXPECT_TRUE(stopped.solution.equal(sixth.solution));
  EXPECT_FALSE(stopped.non_positive_curvature);
  EXPECT_EQ(solve({.max_curvature = 1e-9}).iterations, CgOptions::kSafeIterations);
}

TEST(ConjugateGradients, StopsAtNonPositiveCurvatureAndNoStepFollows) {
  for (const float second : {-1.F, 0.F, std::nanf("")}) {
    const CgSummary result =
        conjugate_gradients([&](const Tensor& v) { return v * at::tensor({1.F, second}); },
                            at::tensor({0.F, 1.F}), {.damping = 0});
    EXPECT_TRUE(result.non_positive_curvature);
    EXPECT_THAT(download(result.solution), ElementsAre(0, 0));
    const Tensor weights = at::ones({2});
    EXPECT_FALSE(
        line_search(weights, result, 0.01, [](const Tensor&) { return Trial{1, 0}; }).accepted);
    EXPECT_THAT(download(weights), ElementsAre(1, 1));
  }
}

TEST(LineSearch, AFailureLeavesEveryBit) {
  const Tensor weights = at::randn({50});
  const Tensor before = weights.clone();
  for (const Trial bad : {Trial{-1, 0}, Trial{1, 1}, Trial{kMissing, 0}, Trial{1, kMissing}}) {
    const StepSummary step =
        line_search(weights, {at::randn({50}), 1}, 0.01, [&](const Tensor&) { return bad; });
    EXPECT_FALSE(step.accepted);
    EXPECT_EQ(step.backtracks, 10);
    EXPECT_TRUE(weights.equal(before));
  }
}

TEST(LineSearch, TakesTheLongestStepWithinTheLimit) {
  const Tensor weights = at::zeros({1});
  // The model says that a step of 1 reaches the limit, but the true KL is four times as large.
  const auto judge = [](const Tensor& x) { return Trial{1, 2 * x.square().item<double>()}; };
  EXPECT_EQ(line_search(weights, {at::ones({1}), 1}, 0.5, judge).backtracks, 4);
  EXPECT_NEAR(weights.item<double>(), std::pow(0.8, 4), 1e-6);
}

TEST(HessianVectorProduct, WorksOverSeveralParametersSomeUnusedOrLinear) {
  const Tensor a = at::tensor({1.F, 2.F}).requires_grad_();
  const Tensor linear = at::ones({1, 1}).requires_grad_();
  const Tensor unused = at::ones({1}).requires_grad_();
  const HessianVectorProduct product([&] { return a.pow(3).sum() + a.prod() + linear.sum(); },
                                     {a, linear, unused});
  EXPECT_THAT(download(product(at::ones({4}))), ElementsAre(7, 13, 0, 0));
  EXPECT_FALSE(a.grad().defined());
  EXPECT_THAT(download(HessianVectorProduct([](const Tensor& x) { return x.sum(); }, a)(a)),
              ElementsAre(0, 0));
  static_assert(!std::is_copy_constructible_v<HessianVectorProduct>);
}

TEST(Adam, BothFusedStepsMatchThePaper) {
  for (const auto type : {at::kFloat, at::kDouble}) {
    const Tensor weights = at::zeros({37, 2}, type).select(1, 0);  // They need not be contiguous.
    Adam adam(weights, {.learning_rate = 0.1});
    adam.descend(at::full({37}, 1, type));
    adam.descend(at::full({37}, 3, type));
    const double second = (0.39 / 0.19) / std::sqrt(0.009999 / 0.001999);
    EXPECT_LT(relative_error(weights, at::full({37}, -0.1 * (1 + second))), 1e-5);
  }
}

TEST(Adam, ClipsLongGradientsAndDecaysToItsFloor) {
  const Tensor weights = at::zeros({1});
  Adam adam(weights, {.learning_rate = 1, .max_gradient_norm = 2, .decay = {100, 0.2}});
  adam.descend(at::full({1}, 2.0), 50);
  adam.descend(at::full({1}, 2000.0), 500);
  EXPECT_NEAR(weights.item<double>(), -0.6 - 0.2, 1e-5);
}

TEST(Minibatches, EachPassCoversEveryRowOnce) {
  const Bandit bandit;
  std::vector<Tensor> seen;
  Minibatches({2, 64}, bandit.context, "test").for_each(65, 0, [&](const Tensor& rows) {
    seen.push_back(rows);
  });
  ASSERT_EQ(seen.size(), 4);
  EXPECT_TRUE(std::get<0>(at::cat({seen[2], seen[3]}).sort()).equal(at::arange(65)));
  EXPECT_FALSE(seen[0].equal(seen[2]));
}

TEST(Minibatches, GatheredColumnsHoldTheRowsOfTheSameIndices) {
  const Bandit bandit;
  const Minibatches minibatches({20, 64}, bandit.context, "test");
  std::vector<Tensor> indices;
  minibatches.for_each(65, 7, [&](const Tensor& rows) { indices.push_back(rows); });
  ASSERT_EQ(indices.size(), 40);
  const Tensor matrix = at::randn({65, 3});
  size_t count = 0;
  const auto expect_same = [&](const std::vector<Tensor>& rows) {
    EXPECT_TRUE(rows[0].equal(indices.at(count++)));
    EXPECT_TRUE(rows[1].equal(matrix.index_select(0, rows[0])));
    rows[1].zero_();
  };
  minibatches.shuffle(65, 7, [&](const Tensor& orders) {
    minibatches.for_each_of({at::arange(65), matrix}, orders, expect_same);
  });
  EXPECT_EQ(count, 40);
  EXPECT_EQ(matrix.count_nonzero().item<int>(), matrix.numel());
}

TEST(Adam, MomentsThatHaveOverflowedAreNotSaved) {
  Adam adam(at::zeros({3}), {});
  adam.descend(1e30 * at::ones({3}));
  const auto save = [&] { State::save([&](const State& state) { adam.visit(state); }); };
  EXPECT_THAT(message_of<Error>(save), HasSubstr("overflowed"));
}

TEST(HessianVectorProduct, NamesFrozenAndUnusedParameters) {
  const Tensor used = at::ones({2}).requires_grad_();
  const Tensor unused = at::ones({1}).requires_grad_();
  const auto loss = [&] { return used.square().sum(); };
  const auto fault = [&](const std::vector<Tensor>& parameters) {
    return message_of<Error>([&] { const HessianVectorProduct product(loss, parameters); });
  };
  EXPECT_THAT(fault({used, at::ones({1})}), HasSubstr("parameter 1 does not require gradients"));
  EXPECT_THAT(fault({unused}), HasSubstr("uses none of the parameters"));
  EXPECT_THAT(download(HessianVectorProduct(loss, {used, unused})(at::ones({3}))),
              ElementsAre(2, 2, 0));
}

}  // namespace
}  // namespace keel
