#pragma once

#include <c10/util/FunctionRef.h>

#include <optional>
#include <span>

#include <keel/core/options.h>
#include <keel/tensors/context.h>

namespace keel {

struct CgOptions {
  /// The first iterations follow the strongest directions, so `max_curvature` does not stop them.
  static constexpr int kSafeIterations = 4;

  int iterations = 15;
  /// If unset, see `damping_in_use`.
  std::optional<double> damping{};
  double tolerance = 1e-6;
  /// It also stops once the summary's `curvature` has reached this. For the gradient of advantages
  /// of variance 1, that is the share of their variance which the solution explains. Each iteration
  /// raises it, and a large share can only be had by fitting the batch's noise.
  std::optional<double> max_curvature{};

  /// Damping and the early stop both keep the solution from fitting noise, so one of them is
  /// enough.
  [[nodiscard]] double damping_in_use() const {
    return damping.value_or(max_curvature ? 0.01 : 0.1);
  }

  void declare(OptionReader& reader) {
    reader.add("cg_iterations", iterations, "Maximum number of conjugate gradient (CG) iterations",
               at_least(1));
    reader.add("cg_damping", damping,
               "Damping added to the Fisher matrix's diagonal in CG; null is 0.01, or 0.1 with "
               "discrete actions or no cg_max_curvature",
               between(0, 1e38));
    reader.add("cg_tolerance", tolerance, "CG stops early once its relative residual falls to this",
               between(0, 1));
    reader.add("cg_max_curvature", max_curvature,
               "CG stops early once its solution explains this share of standardised advantages' "
               "variance; continuous actions only",
               above(0));
  }
};

struct CgSummary {
  /// The approximate solution x, on the device of b. It is finite whenever b is.
  Tensor solution;
  /// xᵀ (A + damping I) x, from which TRPO scales its step to the KL limit.
  double curvature = 0;
  /// The relative residual |b - (A + damping I) x| / |b|, or 0 if b is zero.
  double residual = 0;
  int iterations = 0;
  /// True if CG stopped early because the curvature along a search direction was zero, negative or
  /// not finite. `solution` is then the last iterate before that direction.
  bool non_positive_curvature = false;
};

/// Solves (A + damping I) x = b by conjugate gradients from x = 0. `b` is a flat tensor, and
/// `product` returns A v for a symmetric A. Failure to converge shows in the summary and does not
/// throw. On an accelerator it synchronises only once, at the end, so it calls `product`
/// `options.iterations` times even if it converges sooner.
///
///     const CgSummary summary = conjugate_gradients([&](const Tensor& v) { return a.mv(v); }, b);
CgSummary conjugate_gradients(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
                              const CgOptions& options = {});

/// A solve whose figures are still on the device, so that a graph can hold it.
struct PendingCg {
  static constexpr int64_t kFigures = 5;

  PendingCg(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
            const CgOptions& options);
  /// Takes the `figures` once they have been read.
  static CgSummary summary(const Tensor& solution, std::span<const double> figures,
                           const CgOptions& options);

  Tensor solution;
  Tensor figures;  ///< The first is the summary's `curvature`.
};

}  // namespace keel
