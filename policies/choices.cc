#include <keel/policies/choices.h>

#include <ATen/TensorOperators.h>

namespace keel {

std::vector<float> padding_logits(const Spaces& spaces) {
  constexpr float kNever = -1e30;
  std::vector<float> mask;
  if (spaces.action.size() == 1) return mask;
  for (const double highest : spaces.action.high) {
    for (int choice = 0; choice < spaces.choices; ++choice)
      mask.push_back(choice <= highest ? 0 : kNever);
  }
  return mask;
}

Choices::Choices(const Context& context) : choices_(context.spaces.choices) {
  const std::vector<float> padding = padding_logits(context.spaces);
  if (!padding.empty()) padding_ = {upload(padding, at::kCPU), context.device};
}

Distribution Choices::operator()(const Tensor& logits) const {
  if (!padding_.defined()) return Distribution::categorical(logits);
  return Distribution::categorical(
      (logits + padding_.beside(logits)).view({logits.size(0), -1, choices_}));
}

}  // namespace keel
