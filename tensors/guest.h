#pragma once

#include <ATen/core/MT19937RNGEngine.h>
#include <c10/core/DefaultDtype.h>
#include <c10/util/typeid.h>

#include <optional>

#include <keel/core/state.h>

namespace keel {

/// The state of LibTorch's default CPU generator, which `at::randn` and modules draw from. It is
/// not held in a tensor, which the memory guard would count.
struct GeneratorState {
  static GeneratorState current();
  void install() const;
  void visit(const State& state);
  /// Whether nothing has been drawn between the two.
  [[nodiscard]] bool is_at(const GeneratorState& other) const;

  at::mt19937 engine;
  std::optional<float> spare_float;
  std::optional<double> spare_double;
};

/// While it lives, LibTorch's globals are Keel's: it has one thread, float32 by default, and the
/// generator `own`, if that is given. Then `own` is brought up to date, and the host program gets
/// back what it had.
class GuestScope {
 public:
  explicit GuestScope(GeneratorState* own = nullptr);
  ~GuestScope();
  GuestScope(const GuestScope&) = delete;
  GuestScope& operator=(const GuestScope&) = delete;

 private:
  GeneratorState* own_;
  GeneratorState hosts_generator_ = GeneratorState::current();
  int hosts_threads_;
  caffe2::TypeMeta hosts_type_ = c10::get_default_dtype();
};

}  // namespace keel
