#pragma once

#include <Eigen/Core>

namespace keel {

/// Maximise objectiveᵀ y, subject to |y| ≤ 1 and excess + normalsᵀ y ≤ 0. The objective and the
/// normals, which are columns, have length 1 or 0.
struct BallProblem {
  Eigen::VectorXd objective;
  Eigen::MatrixXd normals;
  Eigen::VectorXd excess;
};

struct BallSolution {
  /// If not, the point is the best of those that remove the largest share of every positive excess.
  bool is_feasible = true;
  /// Among equals it is the shortest. It lies along objective - normals × multipliers, unless the
  /// constraints alone bound it.
  Eigen::VectorXd point{};
  Eigen::VectorXd multipliers{};
};

BallSolution solve_in_ball(BallProblem problem);

}  // namespace keel
