#pragma once

#include <keel/nn/module.h>
#include <keel/tensors/transfer.h>

namespace keel {

/// A user's module as a function of one flat tensor of weights, which is how Keel trains.
///
/// LibTorch's C++ modules cannot be called with other tensors than their own. So each use gets a
/// new module, and the weights are copied into that. Autograd follows the copy, to any order.
class FlatModule {
 public:
  /// Throws InputError, which begins with `role`, for a module that breaks ModuleMaker's rules.
  FlatModule(ModuleMaker make, const Context& context, int64_t outputs, const std::string& role);

  /// On the CPU.
  [[nodiscard]] Tensor initial_weights() const { return initial_; }
  [[nodiscard]] int64_t size() const { return initial_.numel(); }
  /// The largest magnitude among its outputs for some rows, with weights near the first.
  [[nodiscard]] double reach() const { return reach_; }
  /// The forward pass at `weights`, on their device.
  [[nodiscard]] std::function<Tensor(const States&)> bind(const Tensor& weights) const;
  /// Lets a module that has an `observe` update its fixed tensors from a batch's `states`.
  void observe(const Tensor& weights, const States& states, const Context& context);
  /// Visits each parameter, as its slice of `weights`, and each fixed tensor, by the module's
  /// names.
  void visit(const State& state, const Tensor& weights) const;

 private:
  struct Entry {
    std::string name;
    Mirrored fixed;  // Undefined for one that is trained.
    int64_t offset;
    std::vector<int64_t> shape;
  };

  [[nodiscard]] static Tensor value_of(const Entry& entry, const Tensor& weights);
  [[nodiscard]] ModuleHandle make_at(const Tensor& weights) const;
  void require_pure(const ModuleHandle& first, const Spaces& spaces, const std::string& role);

  ModuleMaker make_;
  int64_t inputs_;
  int64_t outputs_;
  std::vector<Entry> entries_;
  Tensor initial_;
  double reach_ = 0;
  bool observes_ = false;
};

}  // namespace keel
