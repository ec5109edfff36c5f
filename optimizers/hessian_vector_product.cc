#include <keel/optimizers/hessian_vector_product.h>

#include <ATen/ops/cat.h>

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/tensors/autograd.h>

namespace keel {
namespace {

Tensor flatten(std::vector<Tensor> tensors) {
  for (Tensor& tensor : tensors) tensor = tensor.flatten();
  return tensors.size() == 1 ? tensors.front() : at::cat(tensors);
}

}  // namespace

HessianVectorProduct::HessianVectorProduct(const std::function<Tensor()>& function,
                                           std::vector<Tensor> parameters)
    : parameters_(std::move(parameters)) {
  build(function);
}

HessianVectorProduct::HessianVectorProduct(const std::function<Tensor(const Tensor&)>& function,
                                           const Tensor& point)
    : parameters_{point.detach().requires_grad_()} {
  build([&] { return function(parameters_.front()); });
}

void HessianVectorProduct::build(const std::function<Tensor()>& function) {
  for (size_t i = 0; i < parameters_.size(); ++i) {
    if (parameters_[i].requires_grad()) continue;
    throw Error(concat("HessianVectorProduct's parameter ", i,
                       " does not require gradients; leave frozen parameters out"));
  }
  const at::AutoGradMode record(true);
  const Tensor value = function();
  if (parameters_.empty() || value.numel() != 1 || !value.requires_grad()) {
    throw Error(
        "HessianVectorProduct needs one scalar, computed by differentiable operations from "
        "parameters that require gradients");
  }
  const std::vector<Tensor> gradients = gradients_if_used(value, parameters_, Graph::kExtend);
  if (std::ranges::none_of(gradients, &Tensor::defined)) {
    throw Error("HessianVectorProduct's function uses none of the parameters that it was given");
  }
  gradient_ = flatten(with_zeros(gradients, parameters_));
}

Tensor HessianVectorProduct::operator()(const Tensor& vector) const {
  if (!gradient_.defined()) throw Error("HessianVectorProduct was used after its release");
  if (vector.sizes() != gradient_.sizes()) {
    throw Error(concat("HessianVectorProduct needs a flat vector of ", gradient_.numel(),
                       " elements, not one of shape ", c10::str(vector.sizes())));
  }
  // H is symmetric, so vᵀ ∂g/∂θ is H v (Pearlmutter, 1994).
  return flatten(differentiate(gradient_, parameters_, Graph::kKeep, vector.detach())).detach();
}

void HessianVectorProduct::release() {
  gradient_.reset();
  parameters_.clear();
}

}  // namespace keel
