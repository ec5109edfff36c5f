#pragma once

#include <keel/nn/distribution.h>
#include <keel/tensors/transfer.h>

namespace keel {

/// What to add to a network's logits, [`policy_outputs`], so that it never picks a choice that an
/// action lacks. It is empty unless there are several discrete actions.
std::vector<float> padding_logits(const Spaces& spaces);

/// Gives the distribution of a network's logits, which are [rows, `policy_outputs`].
class Choices {
 public:
  explicit Choices(const Context& context);

  Distribution operator()(const Tensor& logits) const;

 private:
  int choices_;
  Mirrored padding_;
};

}  // namespace keel
