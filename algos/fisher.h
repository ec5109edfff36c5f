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
    reader.add("fisher", method,
               "How Fisher products are taken; auto is closed_form on the CPU, if the policy has "
               "one, and autograd elsewhere",
               {"auto", "autograd", "closed_form"});
    reader.add("fisher_stride", stride, "The Fisher matrix uses every n-th row", at_least(1));
  }

  /// Throws InputError if the policy cannot do as asked. For algorithms' constructors.
  void check(const Agent& agent) const;
};

/// v ↦ F v, for the policy's mean Fisher matrix over all ranks. It owns what the products need,
/// autograd graphs or cached activations, and frees that when it is destroyed.
class FisherProduct {
 public:
  FisherProduct(const Agent& agent, const Samples& samples, const FisherOptions& options = {});

  Tensor operator()(const Tensor& vector) const;

 private:
  const Context& context_;
  Policy::Product closed_form_;
  std::vector<std::optional<HessianVectorProduct>> shards_;
};

}  // namespace keel
