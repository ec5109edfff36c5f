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
  /// Throws InputError, which names its `section` of the config, for a module that breaks
  /// ModuleMaker's rules.
  FlatModule(ModuleMaker make, const Context& context, int64_t outputs, int64_t memory_size,
             const std::string& section);

  /// On the CPU.
  [[nodiscard]] Tensor initial_weights() const { return initial_; }
  [[nodiscard]] int64_t size() const { return initial_.numel(); }
  [[nodiscard]] int64_t memory_size() const { return memory_size_; }
  /// The largest magnitude among its outputs for some rows, with weights near the first.
  [[nodiscard]] double reach() const { return reach_; }
  /// The forward pass at `weights`, on their device. A recurrent one goes through time.
  [[nodiscard]] std::function<ModuleHandle::Result(const States&)> bind(
      const Tensor& weights) const;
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
  [[nodiscard]] Tensor checked(const ModuleHandle::Result& result, const std::string& role) const;
  void require_pure(const ModuleHandle& first, const Spaces& spaces, const std::string& role);

  ModuleMaker make_;
  int64_t inputs_;
  int64_t outputs_;
  int64_t memory_size_;
  std::vector<Entry> entries_;
  Tensor initial_;
  double reach_ = 0;
  bool observes_ = false;
};

}  // namespace keel
