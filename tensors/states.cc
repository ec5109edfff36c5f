#include <keel/tensors/states.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/empty.h>
#include <ATen/ops/zeros.h>

#include <algorithm>

namespace keel {

States States::blank(const Spaces& spaces, int64_t memory_size) {
  return {.observations = at::zeros({1, spaces.observation.size()}),
          .times = at::zeros({1}),
          .images = split_images(std::vector<uint8_t>(spaces.channels.image_bytes()),
                                 spaces.channels.images),
          .action_mask = spaces.channels.action_mask
                             ? at::zeros({1, spaces.policy_outputs()}, at::kBool).fill_(true)
                             : Tensor(),
          .memory = memory_size > 0 ? at::zeros({1, memory_size}) : Tensor()};
}

Tensor States::flat() const {
  std::vector<Tensor> parts = {observations};
  for (const Tensor& image : images) parts.push_back(image.flatten(1).to(at::kFloat));
  return images.empty() ? observations : at::cat(parts, 1);
}

States States::map(const std::function<Tensor(const Tensor&)>& change) const {
  States result = *this;
  for (Tensor* const field : {&result.observations, &result.times, &result.critic_observations,
                              &result.action_mask, &result.memory, &result.places}) {
    if (field->defined()) *field = change(*field);
  }
  for (Tensor& image : result.images) image = change(image);
  return result;
}

States States::slice(int64_t start, int64_t end, int64_t step) const {
  States some = map([&](const Tensor& all) { return all.slice(0, start, end, step).contiguous(); });
  if (step > 1) some.sequence = 1;
  return some;
}

States States::part(int64_t index, int64_t count) const {
  const auto start = [&](int64_t i) {
    return steps() * (i * (sequences() / count) + std::min(i, sequences() % count));
  };
  return slice(start(index), start(index + 1));
}

States States::every(int64_t step) const {
  return map([&](const Tensor& all) {
    return all.unflatten(0, {sequences(), steps()})
        .slice(0, 0, sequences(), step)
        .flatten(0, 1)
        .contiguous();
  });
}

States States::unordered() const {
  return {observations, times, critic_observations, images, action_mask};
}

States States::select(const Tensor& indices) const {
  return map([&](const Tensor& all) { return all.index_select(0, indices); });
}

std::vector<Tensor> split_images(std::span<const uint8_t> bytes, const std::vector<Image>& images) {
  int64_t width = 0;
  for (const Image& image : images) width += image.bytes();
  std::vector<Tensor> tensors;
  int64_t start = 0;
  for (const Image& image : images) {
    std::vector<int64_t> shape = image.shape;
    shape.insert(shape.begin(), std::ssize(bytes) / width);
    tensors.push_back(at::empty(shape, image.is_float ? at::kFloat : at::kByte));
    auto* target = static_cast<uint8_t*>(tensors.back().data_ptr());
    for (int64_t row = 0; row < shape.front(); ++row)
      target = std::copy_n(&bytes[row * width + start], image.bytes(), target);
    start += image.bytes();
  }
  return tensors;
}

}  // namespace keel
