#pragma once

#include <torch/nn/module.h>

#include <functional>

#include <keel/tensors/context.h>

namespace keel {

/// Any `torch::nn::Module` with a `forward` from [rows, inputs] to [rows, outputs]. It converts
/// from a `std::shared_ptr` to one, or from a holder such as `torch::nn::Sequential`.
struct ModuleHandle {
  template <typename Module>
  ModuleHandle(const std::shared_ptr<Module>& own)
      : module(own), forward([own](const Tensor& inputs) { return own->forward(inputs); }) {}
  template <typename Module>
  ModuleHandle(const torch::nn::ModuleHolder<Module>& holder) : ModuleHandle(holder.ptr()) {}

  std::shared_ptr<torch::nn::Module> module;
  std::function<Tensor(const Tensor&)> forward;
};

/// Makes a new module, in float32 on the CPU, at every call. Keel calls it many times, and from
/// several threads. The first module gives the initial weights, under the run's seed.
///
/// The module's output for a row must depend only on that row, its parameters and its buffers, so
/// Keel refuses dropout and batch normalisation. Parameters that require no gradient stay fixed.
using ModuleMaker = std::function<ModuleHandle(int64_t inputs, int64_t outputs)>;

}  // namespace keel
