#pragma once

#include <ATen/core/grad_mode.h>

#include <vector>

#include <keel/tensors/context.h>

namespace keel {

enum class Graph : uint8_t {
  kFree,    ///< The graph is used up.
  kKeep,    ///< The graph can be differentiated again.
  kExtend,  ///< It is kept, and the gradients are differentiable in turn.
};

/// The gradients of `weights`·`output` with respect to each input, with zeros where it does not
/// depend on one. `weights` may be undefined for a scalar output. It runs on the calling thread and
/// never touches `.grad`, where a gradient with a graph would tie a cycle that is never freed.
std::vector<Tensor> differentiate(const Tensor& output, const std::vector<Tensor>& inputs,
                                  Graph graph = Graph::kFree, const Tensor& weights = {});

/// Its two halves. The first gives an undefined tensor for an input that `output` does not use.
std::vector<Tensor> gradients_if_used(const Tensor& output, const std::vector<Tensor>& inputs,
                                      Graph graph, const Tensor& weights = {});
std::vector<Tensor> with_zeros(std::vector<Tensor> gradients, const std::vector<Tensor>& inputs);

}  // namespace keel
