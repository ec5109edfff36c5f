#pragma once

#include <functional>
#include <vector>

#include <keel/tensors/context.h>

namespace keel {

/// v ↦ H v, where H is the Hessian of a scalar function. This object is the only owner of the
/// autograd graph behind the products, so the graph is gone after `release()` or the destructor.
class HessianVectorProduct {
 public:
  /// Calls `function` once. It must compute a scalar from `parameters`, which require gradients.
  /// They must not change while products are taken. Their `.grad` is never touched. Throws Error if
  /// one is frozen, or if the function uses none of them.
  HessianVectorProduct(const std::function<Tensor()>& function, std::vector<Tensor> parameters);

  /// For one flat tensor, which need not require gradients: `function` is given one that does.
  HessianVectorProduct(const std::function<Tensor(const Tensor&)>& function, const Tensor& point);

  HessianVectorProduct(HessianVectorProduct&&) = default;
  HessianVectorProduct& operator=(HessianVectorProduct&&) = default;

  /// `vector` and the result are flat, over all parameters in order. The result has no graph.
  /// Throws Error after `release()`.
  Tensor operator()(const Tensor& vector) const;

  void release();

 private:
  void build(const std::function<Tensor()>& function);

  std::vector<Tensor> parameters_;
  Tensor gradient_;
};

}  // namespace keel
