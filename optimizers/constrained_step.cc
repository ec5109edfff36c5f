#include <keel/optimizers/constrained_step.h>

#include <ATen/TensorOperators.h>
#include <ATen/ops/zeros_like.h>
#include <Eigen/Eigenvalues>

#include <cmath>

#include <keel/core/metrics.h>
#include <keel/optimizers/ball_problem.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

using Eigen::MatrixXd;
using Eigen::VectorXd;

// The inner product of each row of `a` with each of `b`. On the CPU, the order of the sums does not
// depend on the machine, so that all ranks get the same.
MatrixXd inner_products(const Tensor& a, const Tensor& b) {
  const auto transposed = [](const Tensor& rows) {
    const std::vector<double> values = download<double>(rows);
    return MatrixXd(MatrixXd::Map(values.data(), rows.size(1), rows.size(0)));
  };
  if (!a.is_cpu()) return transposed(b.to(at::kDouble).mm(a.to(at::kDouble).t()));
  return transposed(a).transpose().lazyProduct(transposed(b));
}

Tensor combine(const Tensor& rows, const VectorXd& weights) {
  Tensor sum = at::zeros_like(rows[0]);
  for (int64_t i = 0; i < weights.size(); ++i) sum.add_(rows[i] * weights[i]);
  return sum;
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

// The best step among the combinations of some directions. It keeps the constraints and the trust
// region whatever those are, and so even where conjugate gradients has not converged.
struct SubspaceStep {
  SubspaceStep(const Solves& solves, const Tensor& gradients, const VectorXd& excess,
               double max_kl) {
    // In these coordinates the trust region is the unit ball.
    const MatrixXd basis =
        whitening(inner_products(solves.directions, solves.images)) * std::sqrt(2 * max_kl);
    const MatrixXd slopes =
        basis.transpose().lazyProduct(inner_products(solves.directions, gradients));
    const VectorXd lengths = slopes.colwise().norm();
    const VectorXd to_unit = (lengths.array() > 0).select(lengths.cwiseInverse(), 0);
    const MatrixXd unit = slopes * to_unit.asDiagonal();
    const int64_t count = excess.size();
    const VectorXd scaled = excess.cwiseProduct(to_unit.tail(count));
    const BallSolution solution = solve_in_ball({unit.col(0), unit.rightCols(count), scaled});

    weights = basis * solution.point;
    lagrangian = (VectorXd(count + 1) << 1, -solution.multipliers)
                     .finished()
                     .normalized()
                     .cwiseProduct(to_unit);
    multipliers = lengths[0] * solution.multipliers.cwiseProduct(to_unit.tail(count));
    if ((solution.multipliers.array() > 0).any()) kind = StepCase::kBound;
    if ((scaled.array() > 0).any()) kind = StepCase::kReturning;
    if (!solution.is_feasible) kind = StepCase::kRecovery;
  }

  VectorXd weights;     // Of the directions
  VectorXd lagrangian;  // The weights of the gradients in that of the Lagrangian, to a factor
  VectorXd multipliers;
  StepCase kind = StepCase::kFree;
};

}  // namespace

Solves solve_rows(c10::function_ref<Tensor(const Tensor&)> fisher, const Tensor& targets,
                  const CgOptions& options) {
  std::vector<Tensor> directions;
  std::vector<Tensor> images;
  Tensor figures;
  for (const Tensor& target : targets.unbind()) {
    const PendingCg solve(fisher, target, options);
    if (directions.empty()) figures = solve.figures;
    directions.push_back(options.iterations > 0 ? solve.solution : target);
    images.push_back(fisher(directions.back()).detach() +
                     directions.back() * options.damping_in_use());
  }
  return {at::stack(directions), at::stack(images), figures};
}

// The optimum is the natural gradient of the Lagrangian. With a few constraints, each gets a solve,
// and those span it. More share their solves: the plain gradients give first multipliers, and each
// further solve is for the Lagrangian at the latest ones.
ConstrainedStep constrained_step(c10::function_ref<Solves(const Tensor&, const CgOptions&)> solve,
                                 const Tensor& gradients, const std::vector<double>& excesses,
                                 double max_kl, const CgOptions& options) {
  constexpr int64_t kCostSolves = 3;
  const VectorXd excess = VectorXd::Map(excesses.data(), std::ssize(excesses));
  const bool shares = excess.size() > kCostSolves;
  Solves solves = solve(shares ? gradients.slice(0, 0, 1) : gradients, options);
  const auto add = [&](const Solves& more) {
    solves.directions = at::cat({solves.directions, more.directions});
    solves.images = at::cat({solves.images, more.images});
  };
  if (shares)
    add(solve(gradients.slice(0, 1), {.iterations = 0, .damping = options.damping_in_use()}));
  SubspaceStep best(solves, gradients, excess, max_kl);
  for (int i = 0; shares && i < kCostSolves && best.kind != StepCase::kFree; ++i) {
    // It solves only for what the step so far leaves of that gradient.
    const Tensor wanted = combine(gradients, best.lagrangian);
    const Tensor step = combine(solves.directions, best.weights);
    const Tensor image = combine(solves.images, best.weights);
    const double share = inner_products(step.unsqueeze(0), wanted.unsqueeze(0))(0) / (2 * max_kl);
    add(solve((wanted - image * share).unsqueeze(0), options));
    best = SubspaceStep(solves, gradients, excess, max_kl);
  }

  if (best.kind == StepCase::kRecovery) best.multipliers.fill(kMissing);
  return {.step = combine(solves.directions, best.weights),
          .kind = best.kind,
          .multipliers = {best.multipliers.begin(), best.multipliers.end()},
          .direction =
              PendingCg::summary(solves.directions[0], download<double>(solves.figures), options)};
}

}  // namespace keel
