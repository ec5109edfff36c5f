#pragma once

#include <torch/nn/module.h>

#include <functional>

#include <keel/tensors/states.h>

namespace keel {

/// Any `torch::nn::Module` with a `forward` from [rows, inputs] to [rows, outputs]. It converts
/// from a `std::shared_ptr` to one, or from a holder such as `torch::nn::Sequential`. The pixels of
/// any images come last among the inputs, as the task gave them.
///
/// A recurrent one has a member `state_size`, and its `forward(inputs, state)` takes one step. It
/// returns a pair of the outputs and the next state. States are [rows, `state_size`].
struct ModuleHandle {
  using Result = std::pair<Tensor, Tensor>;  ///< The outputs, and any next state.

  template <typename Module>
  ModuleHandle(const std::shared_ptr<Module>& own) : module(own) {
    if constexpr (requires { own->forward(Tensor(), Tensor()), own->state_size; }) {
      state_size = own->state_size;
      forward = [own](const States& states) {
        const auto [outputs, next] = own->forward(states.flat(), states.memory);
        return Result(outputs, next);
      };
    } else {
      static_assert(
          requires { own->forward(Tensor()); },
          "a module needs forward(inputs), or a state_size and forward(inputs, state)");
      forward = [own](const States& states) { return Result(own->forward(states.flat()), {}); };
    }
  }
  template <typename Module>
  ModuleHandle(const torch::nn::ModuleHolder<Module>& holder) : ModuleHandle(holder.ptr()) {}

  std::shared_ptr<torch::nn::Module> module;
  int64_t state_size = 0;
  std::function<Result(const States&)> forward;
  /// If set, it is called between epochs, and may change the module's buffers. It gets the batch's
  /// states, and a function that takes a tensor's mean over all ranks.
  std::function<void(const States& states, const std::function<Tensor(const Tensor&)>& mean)>
      observe{};
};

/// Makes a new module, in float32 on the CPU, at every call. Keel calls it many times, and from
/// several threads. The first module gives the initial weights, under the run's seed.
///
/// The module's output for a row must depend only on that row, its parameters and its buffers, so
/// Keel refuses one that draws random numbers, mixes rows or keeps state of its own, as dropout and
/// batch normalisation do outside eval mode. Parameters that require no gradient stay fixed.
using ModuleMaker = std::function<ModuleHandle(int64_t inputs, int64_t outputs)>;

}  // namespace keel
