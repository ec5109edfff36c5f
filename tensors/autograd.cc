#include <keel/tensors/autograd.h>

#include <ATen/ops/zeros_like.h>
#include <torch/csrc/autograd/autograd.h>

#include <keel/tensors/device.h>

namespace keel {

std::vector<Tensor> differentiate(const Tensor& output, const std::vector<Tensor>& inputs,
                                  Graph graph, const Tensor& weights) {
  const SameThreadAutograd same_thread;
  std::vector<Tensor> gradients(inputs.size());
  if (output.requires_grad()) {
    gradients = torch::autograd::grad({output}, inputs, {weights},
                                      /*retain_graph=*/graph != Graph::kFree,
                                      /*create_graph=*/graph == Graph::kExtend,
                                      /*allow_unused=*/true);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    if (!gradients[i].defined()) gradients[i] = at::zeros_like(inputs[i]);
  }
  return gradients;
}

}  // namespace keel
