#pragma once

#include <optional>
#include <vector>

#include <keel/algos/advantages.h>
#include <keel/optimizers/hessian_vector_product.h>

namespace keel {

enum class FisherMethod : uint8_t { kAuto, kAutograd, kClosedForm };

struct FisherOptions {
  FisherMethod method = FisherMethod::kAuto;
  int stride = 1;

  void declare(OptionReader& reader) {
    reader.add(
        "fisher", method,
        "Fisher-vector product method; auto is closed_form on the CPU if available, else autograd",
        {"auto", "autograd", "closed_form"});
    reader.add("fisher_stride", stride,
               "Estimate the Fisher matrix from every n-th row, or a recurrent policy's from every "
               "n-th environment",
               at_least(1));
  }

  /// Throws InputError if `method` is closed_form but the policy has no `closed_form_fisher`. Call
  /// it from an algorithm's constructor, to fail before training starts.
  void check(const Agent& agent) const;
};

/// The Fisher-vector product F v, where F is the Hessian of the mean KL(π_old ‖ π_θ) at the
/// policy's current parameters. They must not change while this object is in use. It owns the
/// autograd graphs or cached activations behind the products, so use it as a temporary to free them
/// early:
///
///     const CgSummary direction = conjugate_gradients(FisherProduct(agent, samples), gradient);
class FisherProduct {
 public:
  FisherProduct(const Agent& agent, const Samples& samples, const FisherOptions& options = {});

  /// Returns F `vector` without damping, averaged over ranks; every rank must call it. Both have
  /// the shape of the policy's parameters.
  Tensor operator()(const Tensor& vector) const;

 private:
  const Context& context_;
  Policy::Product closed_form_;
  std::vector<std::optional<HessianVectorProduct>> shards_;
};

}  // namespace keel
