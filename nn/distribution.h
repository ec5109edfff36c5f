#pragma once

#include <keel/tensors/context.h>

namespace keel {

/// A Gaussian's log standard deviation is clamped to these bounds wherever it is used. Below them
/// the noise is lost in a float32 mean's rounding.
inline constexpr float kMinLogStd = -10;
inline constexpr float kMaxLogStd = 4;

/// One distribution over actions per row. Every method is differentiable and returns [rows].
class Distribution {
 public:
  /// Independent normals. `mean` is [rows, actions]; `log_std` is the same, or [actions].
  static Distribution gaussian(const Tensor& mean, const Tensor& log_std);
  /// `logits` is [rows, choices]. A logit of -inf rules its choice out.
  static Distribution categorical(const Tensor& logits);

  /// `actions` is [rows, actions]. For a categorical it is [rows, 1], the choice as a float.
  [[nodiscard]] Tensor log_probability(const Tensor& actions) const;
  [[nodiscard]] Tensor entropy() const;
  /// KL(this ‖ other)
  [[nodiscard]] Tensor kl(const Distribution& other) const;

  /// The same numbers with no graph.
  [[nodiscard]] Distribution detach() const;

  [[nodiscard]] bool is_gaussian() const { return log_std_.defined(); }
  /// The mean, or the log-probability of each choice.
  [[nodiscard]] const Tensor& location() const { return location_; }
  [[nodiscard]] const Tensor& log_std() const { return log_std_; }

 private:
  Distribution(Tensor location, Tensor log_std)
      : location_(std::move(location)), log_std_(std::move(log_std)) {}

  Tensor location_;
  Tensor log_std_;
};

}  // namespace keel
