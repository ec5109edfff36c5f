#include <keel/tensors/autograd.h>

#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <keel/tensors/device.h>

namespace keel {

std::vector<Tensor> gradients_if_used(const Tensor& output, const std::vector<Tensor>& inputs,
                                      Graph graph, const Tensor& weights) {
  if (!output.requires_grad()) return std::vector<Tensor>(inputs.size());
  const SameThreadAutograd same_thread;
  return torch::autograd::grad({output}, inputs, {weights},
                               /*retain_graph=*/graph != Graph::kFree,
                               /*create_graph=*/graph == Graph::kExtend,
                               /*allow_unused=*/true);
}

std::vector<Tensor> with_zeros(std::vector<Tensor> gradients, const std::vector<Tensor>& inputs) {
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = at::zeros_like(inputs[i]);
  }
  return gradients;
}

std::vector<Tensor> differentiate(const Tensor& output, const std::vector<Tensor>& inputs,
                                  Graph graph, const Tensor& weights) {
  return with_zeros(gradients_if_used(output, inputs, graph, weights), inputs);
}

}  // namespace keel
