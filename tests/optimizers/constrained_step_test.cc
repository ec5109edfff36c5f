#include <keel/optimizers/constrained_step.h>

#include <numeric>
#include <set>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

constexpr double kMaxKl = 0.02;

// CPO's problem on dense float64 matrices, solved with nothing in common with constrained_step:
// bisection on the KL's multiplier, around Hildreth's coordinate ascent on the others.
struct DenseProblem {
  Tensor curvature;
  Tensor gradients;  // The objective's, and then a row for each constraint.
  std::vector<double> excess;

  struct Point {
    std::vector<double> weights;  // Of the rows of gradients × curvature⁻¹.
    double kl = 0;
  };

  // The nearest point to `reach` natural gradients that keeps the constraints.
  [[nodiscard]] Point project(const std::vector<double>& gram, double reach, double share) const {
    const size_t size = excess.size() + 1;
    std::vector<double> weights(size);
    weights[0] = reach;
    const auto slope = [&](size_t row) {
      return std::inner_product(weights.begin(), weights.end(), &gram[row * size], 0.0);
    };
    for (double moved = 1; moved > 1e-13 * (1 + reach);) {
      moved = 0;
      for (size_t i = 1; i < size; ++i) {
        const double wanted = excess[i - 1] * (excess[i - 1] > 0 ? share : 1);
        const double next = std::min(0.0, weights[i] - (wanted + slope(i)) / gram[i * size + i]);
        moved += std::abs(next - std::exchange(weights[i], next));
      }
    }
    double kl = 0;
    for (size_t i = 0; i < size; ++i) kl += weights[i] * slope(i) / 2;
    return {weights, kl};
  }

  [[nodiscard]] ConstrainedStep solve() const {
    const Tensor natural = gradients.mm(curvature.inverse());
    const std::vector<double> gram = download<double>(natural.mm(gradients.t()));
    const bool feasible = project(gram, 0, 1).kl <= kMaxKl;
    const auto at = [&](double x) { return feasible ? project(gram, x, 1) : project(gram, 0, x); };
    double low = 0;
    double high = feasible ? 100 : 1;
    for (int i = 0; i < 45; ++i)
      (at((low + high) / 2).kl <= kMaxKl ? low : high) = (low + high) / 2;
    const std::vector<double> weights = at(low).weights;
    ConstrainedStep result{natural.t().mv(upload(weights, at::kCPU))};
    for (size_t i = 1; i < weights.size(); ++i) result.multipliers.push_back(-weights[i] / low);
    if (std::ranges::max(result.multipliers) > 0) result.kind = StepCase::kBound;
    if (std::ranges::max(excess) > 0) result.kind = StepCase::kReturning;
    if (!feasible) result.kind = StepCase::kRecovery;
    return result;
  }

  [[nodiscard]] ConstrainedStep ours(const CgOptions& cg = {30, 0, 1e-7}) const {
    const Tensor fisher = curvature.to(at::kFloat);
    const auto solve = [&](const Tensor& targets, const CgOptions& options) {
      return solve_rows([&](const Tensor& v) { return fisher.mv(v); }, targets, options);
    };
    return constrained_step(solve, gradients.to(at::kFloat), excess, kMaxKl, cg);
  }
};

DenseProblem random_problem(int seed, int64_t constraints, int64_t size = 8) {
  at::manual_seed(seed);
  const Tensor root = at::randn({size, 2 * size}, at::kDouble);
  return {root.mm(root.t()) / (2 * size) + 0.1 * at::eye(size),
          at::randn({constraints + 1, size}, at::kDouble),
          download<double>(0.6 * at::randn({constraints}) - 0.2)};
}

TEST(ConstrainedStep, EqualsADenseSolversInEveryCase) {
  std::map<std::pair<int, StepCase>, int> seen;
  for (int seed = 0; seed < 450; ++seed) {
    SCOPED_TRACE(seed);
    const int constraints = 1 + seed % 3;
    const DenseProblem problem = random_problem(seed, constraints);
    const ConstrainedStep expected = problem.solve();
    const ConstrainedStep actual = problem.ours();
    ASSERT_EQ(actual.kind, expected.kind);
    ASSERT_LT(relative_error(actual.step, expected.step), 1e-4);
    for (int i = 0; i < constraints && actual.kind != StepCase::kRecovery; ++i) {
      ASSERT_NEAR(actual.multipliers[i], expected.multipliers[i],
                  1e-3 * (1 + expected.multipliers[i]));
    }
    ++seen[{constraints, actual.kind}];
  }
  EXPECT_EQ(seen.size(), 3 * 4);
}

TEST(ConstrainedStep, KeepsItsBoundsWhenConjugateGradientsStopsEarly) {
  for (int seed = 0; seed < 100; ++seed) {
    const DenseProblem problem = random_problem(seed, 2);
    const ConstrainedStep result = problem.ours({.iterations = 2, .damping = 0});
    const Tensor x = result.step.to(at::kDouble);
    EXPECT_NEAR(x.dot(problem.curvature.mv(x)).item<double>() / 2, kMaxKl, 1e-6);
    for (int i = 0; i < 2; ++i) {
      const double most = result.kind == StepCase::kRecovery ? std::max(0.0, -problem.excess[i])
                                                             : -problem.excess[i];
      EXPECT_LE(problem.gradients[i + 1].dot(x).item<double>(), most + 1e-5);
    }
  }
}

TEST(ConstrainedStep, SharedSolvesKeepTenConstraintsAndComeCloseToTheBestStep) {
  std::set<StepCase> seen;
  for (int seed = 0; seed < 40; ++seed) {
    SCOPED_TRACE(seed);
    const DenseProblem problem = random_problem(seed, 10, 100);
    const ConstrainedStep expected = problem.solve();
    const ConstrainedStep actual = problem.ours();
    const Tensor x = actual.step.to(at::kDouble);
    EXPECT_NEAR(x.dot(problem.curvature.mv(x)).item<double>() / 2, kMaxKl, 1e-5);
    EXPECT_GT(x.dot(problem.curvature.mv(expected.step)).item<double>() / 2, 0.97 * kMaxKl);
    for (int i = 0; i < 10; ++i) {
      const double most = actual.kind == StepCase::kRecovery ? std::max(0.0, -problem.excess[i])
                                                             : -problem.excess[i];
      EXPECT_LE(problem.gradients[i + 1].dot(x).item<double>(), most + 1e-5);
    }
    seen.insert(actual.kind);
  }
  EXPECT_THAT(seen, testing::Contains(StepCase::kReturning));
}

TEST(ConstrainedStep, IgnoresACostWithNoGradient) {
  DenseProblem problem = random_problem(1, 1);
  problem.excess = {-100};
  const Tensor natural = problem.solve().step;
  problem.gradients[1].zero_();
  for (const double excess : {-1.0, 0.0, 1.0}) {
    problem.excess = {excess};
    EXPECT_LT(relative_error(problem.ours().step, natural), 1e-4);
  }
  problem.gradients.zero_();
  EXPECT_EQ(problem.ours().step.norm().item<double>(), 0);
}

TEST(ConstrainedStep, GoesAlongACostThatIsParallelToTheObjective) {
  DenseProblem problem = random_problem(1, 2);
  problem.excess = {-100, -100};
  const Tensor natural = problem.solve().step;
  const auto gain = problem.gradients[0].dot(natural).item<double>();
  // The cost's gradient as a multiple of the objective's, its excess in gains, and the step.
  const std::vector<std::array<double, 3>> cases = {{3, -6, 1},    {3, -1.5, 0.5}, {3, 1.5, -0.5},
                                                    {3, 6, -1},    {-3, -1, 1},    {-3, 1, 1},
                                                    {-3, 1e30, 1}, {1e-9, 1, -1}};
  for (const auto& [slope, excess, fraction] : cases) {
    problem.gradients.slice(0, 1).copy_(slope * problem.gradients[0]);
    problem.excess.assign(2, excess * gain);
    EXPECT_LT(relative_error(problem.ours().step, fraction * natural), 1e-4)
        << slope << ' ' << excess;
  }
}

TEST(ConstrainedStep, RecoversWithNoObjective) {
  DenseProblem problem = random_problem(1, 1);
  problem.gradients[0].zero_();
  problem.excess = {0.01};
  const Tensor natural = problem.curvature.inverse().mv(problem.gradients[1]);
  const Tensor shortest = natural * (-0.01 / problem.gradients[1].dot(natural));
  EXPECT_LT(relative_error(problem.ours().step, shortest), 1e-4);
}

}  // namespace
}  // namespace keel
