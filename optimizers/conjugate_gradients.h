#pragma once

#include <c10/util/FunctionRef.h>

#include <keel/core/options.h>
#include <keel/tensors/context.h>

namespace keel {

struct CgOptions {
  int iterations = 15;
  double damping = 0.1;
  double tolerance = 1e-6;

  void declare(OptionReader& reader) {
    reader.add("cg_iterations", iterations, "Most conjugate gradient iterations", at_least(1));
    reader.add("cg_damping", damping, "Added to the Fisher matrix's diagonal", between(0, 1e38));
    reader.add("cg_tolerance", tolerance, "Relative residual at which CG stops", between(0, 1));
  }
};

struct CgSummary {
  /// x, on the device of b. It is finite whenever b is.
  Tensor solution;
  /// xᵀ (A + damping I) x
  double curvature = 0;
  /// |b - (A + damping I) x| / |b|
  double residual = 0;
  int iterations = 0;
  /// A direction's curvature was not a positive number, and `solution` is the iterate before it.
  bool non_positive_curvature = false;
};

/// Solves (A + damping I) x = b for a symmetric A, given `product`: v ↦ A v. On an accelerator it
/// waits for the device once, at the end.
CgSummary conjugate_gradients(c10::function_ref<Tensor(const Tensor&)> product, const Tensor& b,
                              const CgOptions& options = {});

}  // namespace keel
