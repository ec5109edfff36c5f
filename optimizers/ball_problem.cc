#include <keel/optimizers/ball_problem.h>

#include <Eigen/QR>

#include <cmath>
#include <functional>
#include <optional>
#include <vector>

namespace keel {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// The u ≥ 0 that minimises |matrix u - target| (Lawson and Hanson, 1974, chapter 23).
VectorXd non_negative_least_squares(const MatrixXd& matrix, const VectorXd& target) {
  constexpr double kFlat = 1e-14;
  VectorXd solution = VectorXd::Zero(matrix.cols());
  std::vector<int64_t> positive;
  for (int64_t round = 0; round < 3 * matrix.cols(); ++round) {
    VectorXd slopes = matrix.transpose().lazyProduct(target - matrix.lazyProduct(solution));
    slopes(positive).setZero();
    int64_t steepest = 0;
    if (!(slopes.maxCoeff(&steepest) > kFlat)) break;
    positive.push_back(steepest);
    // It moves towards the best point with just those, and drops each that reaches 0 on the way.
    for (double share = 0; share < 1 && !positive.empty();) {
      const MatrixXd columns = matrix(Eigen::placeholders::all, positive);
      const VectorXd from = solution(positive);
      const VectorXd to = columns.colPivHouseholderQr().solve(target);
      int64_t first = 0;
      share =
          VectorXd((to.array() < 0).select(from.array() / (from - to).array(), 1)).minCoeff(&first);
      solution(positive) = from + share * (to - from);
      if (share < 1) solution[positive[first]] = 0;
      std::erase_if(positive, [&](int64_t i) { return !(solution[i] > 0); });
    }
  }
  return solution;
}

// The nearest point to reach × objective that keeps the constraints, if that is inside the ball.
// Its multipliers are yet to be divided by `reach`.
std::optional<BallSolution> project(const BallProblem& problem, double reach) {
  // As a least distance problem about that target, in units in which the target is not large.
  const double unit = std::max(1.0, reach);
  const VectorXd target = reach * problem.objective;
  const int64_t size = target.size();
  MatrixXd system(size + 1, problem.excess.size());
  system << problem.normals,
      (problem.excess + problem.normals.transpose().lazyProduct(target)).transpose() / unit;
  const VectorXd weights = non_negative_least_squares(system, VectorXd::Unit(size + 1, size));
  const double room = 1 - system.row(size).dot(weights);
  if (!(room > 0.1)) return std::nullopt;  // It is 1 / (1 + distance²), and 0 if there is no point.
  BallSolution solution{.multipliers = weights * (unit / room)};
  solution.point = target - problem.normals.lazyProduct(solution.multipliers);
  return solution.point.norm() <= 1 ? std::optional(solution) : std::nullopt;
}

// The largest number from `low` to `high` that passes, where those below it do too.
double largest(double low, double high, const std::function<bool(double)>& passes) {
  constexpr int kHalvings = 40;
  if (passes(high)) return high;
  for (int i = 0; i < kHalvings; ++i) {
    const double middle = (low + high) / 2;
    (passes(middle) ? low : high) = middle;
  }
  return low;
}

}  // namespace

// The further the target lies along the objective, the longer its projection is. The solution is
// the one that reaches the ball's edge.
BallSolution solve_in_ball(BallProblem problem) {
  const auto is_flat = problem.normals.colwise().squaredNorm().transpose().array() == 0;
  problem.excess = is_flat.select(-1, problem.excess.cwiseMax(-2)).eval();
  const VectorXd excess = problem.excess;
  const auto can_remove = [&](double share) {
    problem.excess = excess.cwiseMin(0) + share * excess.cwiseMax(0);
    return problem.excess.maxCoeff() <= 1 && project(problem, 0).has_value();
  };
  const bool is_feasible = can_remove(1);
  if (!is_feasible) can_remove(largest(0, 1 / std::max(1.0, excess.maxCoeff()), can_remove));

  constexpr double kFarthest = 11;  // In logs. Further out, the inputs' rounding would steer it.
  const auto is_inside = [&](double log) { return project(problem, std::exp(log)).has_value(); };
  const double reach = std::exp(largest(-2 * kFarthest, kFarthest, is_inside));
  BallSolution solution =
      project(problem, reach)
          .value_or(project(problem, 0)
                        .value_or(BallSolution{false, VectorXd::Zero(problem.objective.size()),
                                               VectorXd::Zero(excess.size())}));
  solution.is_feasible = is_feasible;
  solution.multipliers /= reach;
  return solution;
}

}  // namespace keel
