#include <keel/optimizers/constrained_step.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>
#include <Eigen/Eigenvalues>
#include <Eigen/QR>

#include <cmath>
#include <optional>

#include <keel/core/metrics.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// Maximise objectiveᵀ y, subject to |y| ≤ 1 and excess + normalsᵀ y ≤ 0. The objective and the
// normals have length 1 or 0.
struct BallProblem {
  VectorXd objective;
  MatrixXd normals;
  VectorXd excess;
};

struct BallSolution {
  VectorXd point;
  VectorXd multipliers;
};

// The stationary point of the Lagrangian, if just the `active` constraints have multipliers.
BallSolution solve_with_active(const BallProblem& problem, const std::vector<int>& active) {
  constexpr double kParallel = 1e-6;  // The inputs were rounded to float32.
  BallSolution solution{problem.objective, VectorXd::Zero(problem.excess.size())};
  if (active.empty()) return solution;
  const MatrixXd normals = problem.normals(Eigen::placeholders::all, active);
  const MatrixXd inverse = normals.completeOrthogonalDecomposition().pseudoInverse();
  const VectorXd nearest = -inverse.transpose() * problem.excess(active);
  const VectorXd along = problem.objective - normals * (inverse * problem.objective);
  const double room = std::sqrt(std::max(0.0, 1 - nearest.squaredNorm()));
  const double kl_multiplier = along.norm() > kParallel && room > 0 ? along.norm() / room : 0;
  solution.point = kl_multiplier > 0 ? VectorXd(nearest + along / kl_multiplier) : nearest;
  solution.multipliers(active) =
      (inverse * (problem.objective - kl_multiplier * nearest)).cwiseMax(0);
  return solution;
}

// The best of those points that is feasible. Among equals it is the shortest.
std::optional<BallSolution> solve_in_ball(const BallProblem& problem) {
  constexpr double kRounding = 1e-9;
  const auto merit = [&](const VectorXd& y) {
    return problem.objective.dot(y) - kRounding * y.squaredNorm();
  };
  std::optional<BallSolution> best;
  for (unsigned subset = 0; subset < 1U << problem.excess.size(); ++subset) {
    std::vector<int> active;
    for (int i = 0; i < problem.excess.size(); ++i) {
      if ((subset >> i & 1U) != 0) active.push_back(i);
    }
    const BallSolution candidate = solve_with_active(problem, active);
    const VectorXd& y = candidate.point;
    const bool feasible =
        y.squaredNorm() <= 1 + kRounding &&
        ((problem.excess + problem.normals.transpose() * y).array() <= kRounding).all();
    if (feasible && (!best || merit(y) > merit(best->point))) best = candidate;
  }
  return best;
}

// Bisects for the largest share of the positive excesses that a step can remove.
VectorXd recover(BallProblem problem) {
  constexpr int kHalvings = 40;
  const VectorXd excess = problem.excess;
  VectorXd point = VectorXd::Zero(problem.objective.size());
  double low = 0;
  double high = 1 / std::max(1.0, excess.maxCoeff());
  for (int i = 0; i < kHalvings; ++i) {
    const double share = (low + high) / 2;
    problem.excess = excess.cwiseMin(0) + share * excess.cwiseMax(0);
    const std::optional<BallSolution> solution = solve_in_ball(problem);
    if (solution) point = solution->point;
    (solution ? low : high) = share;
  }
  return point;
}

// The matrix of aᵢᵀ bⱼ.
MatrixXd inner_products(const std::vector<Tensor>& a, const std::vector<Tensor>& b) {
  const auto on_host = [](const std::vector<Tensor>& columns) {
    const std::vector<double> values = download<double>(at::stack(columns));
    return MatrixXd(MatrixXd::Map(values.data(), columns[0].numel(), std::ssize(columns)));
  };
  return on_host(a).transpose().lazyProduct(on_host(b));
}

// A matrix W with Wᵀ `gram` W = I, but with a column of zeros for each dependent direction.
MatrixXd whitening(const MatrixXd& gram) {
  constexpr double kDependent = 1e-5;
  const auto inverse_roots = [](const VectorXd& values, double least) -> VectorXd {
    return (values.array() > least).select(values.array().rsqrt(), 0);
  };
  const MatrixXd to_unit = inverse_roots(gram.diagonal(), 0).asDiagonal();
  const Eigen::SelfAdjointEigenSolver<MatrixXd> eigen(to_unit * gram * to_unit);
  return to_unit * eigen.eigenvectors() *
         inverse_roots(eigen.eigenvalues(), kDependent).asDiagonal();
}

}  // namespace

// The optimum is a combination of the natural gradients of the objective and the constraints. The
// problem is solved exactly among those combinations, so the step keeps the constraints and the
// trust region even where conjugate gradients has not converged.
ConstrainedStep constrained_step(c10::function_ref<Tensor(const Tensor&)> fisher,
                                 const Tensor& gradient,
                                 const std::vector<LinearConstraint>& constraints, double max_kl,
                                 const CgOptions& options) {
  const auto count = std::ssize(constraints);
  ConstrainedStep result{.step = at::zeros_like(gradient),
                         .direction = conjugate_gradients(fisher, gradient, options)};
  std::vector<Tensor> gradients = {gradient};
  std::vector<Tensor> directions = {result.direction.solution};
  VectorXd excess(count);
  for (int64_t i = 0; i < count; ++i) {
    gradients.push_back(constraints[i].gradient);
    directions.push_back(conjugate_gradients(fisher, gradients.back(), options).solution);
    excess[i] = constraints[i].excess;
  }
  std::vector<Tensor> images(directions.size());
  std::ranges::transform(directions, images.begin(), [&](const Tensor& direction) {
    return fisher(direction).detach() + direction * options.damping;
  });

  // In these coordinates the trust region is the unit ball.
  const MatrixXd basis = whitening(inner_products(directions, images)) * std::sqrt(2 * max_kl);
  const MatrixXd slopes = basis.transpose() * inner_products(directions, gradients);
  const VectorXd lengths = slopes.colwise().norm();
  const VectorXd to_unit = (lengths.array() > 0).select(lengths.cwiseInverse(), 0);
  const MatrixXd unit = slopes * to_unit.asDiagonal();
  const BallProblem problem{unit.col(0), unit.rightCols(count),
                            excess.cwiseProduct(to_unit.tail(count))};

  const std::optional<BallSolution> solution = solve_in_ball(problem);
  const VectorXd weights = basis * (solution ? solution->point : recover(problem));
  for (int64_t i = 0; i <= count; ++i) result.step.add_(directions[i] * weights[i]);
  for (int64_t i = 0; i < count; ++i) {
    result.multipliers.push_back(solution ? solution->multipliers[i] * lengths[0] * to_unit[i + 1]
                                          : kMissing);
  }
  if (!solution) {
    result.kind = StepCase::kRecovery;
  } else if ((problem.excess.array() > 0).any()) {
    result.kind = StepCase::kReturning;
  } else if ((solution->multipliers.array() > 0).any()) {
    result.kind = StepCase::kBound;
  }
  return result;
}

}  // namespace keel
