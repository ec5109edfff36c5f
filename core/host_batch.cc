#include <keel/core/host_batch.h>

#include <algorithm>

namespace keel {

HostBatch::HostBatch(const BatchHeader& header, const Spaces& spaces,
                     const std::function<std::byte*(size_t)>& allocate)
    : BatchHeader(header),
      images(spaces.channels.images.size()),
      costs(spaces.channels.costs.size()),
      bootstraps(rows / rows_per_environment) {
  // With no block, it only adds up the bytes.
  const auto lay_out = [&](std::byte* block) {
    size_t used = 0;
    const auto place = [&]<typename Value>(std::span<Value>& field, size_t width) {
      constexpr size_t kAlignment = 64;
      if (block != nullptr) field = {reinterpret_cast<Value*>(block + used), rows * width};
      used += (rows * width * sizeof(Value) + kAlignment - 1) / kAlignment * kAlignment;
    };
    place(observations, spaces.observation.size());
    place(critic_observations, critic_observation_size);
    for (size_t i = 0; i < images.size(); ++i) place(images[i], spaces.channels.images[i].bytes());
    place(action_masks, spaces.channels.action_mask ? spaces.policy_outputs() : 0);
    place(memory, memory_size);
    place(actions, spaces.action.size());
    place(times, 1);  // From here on, the host writes them under any collector.
    place(rewards, 1);
    place(endings, 1);
    for (std::span<float>& cost : costs) place(cost, 1);
    return used;
  };
  lay_out(allocate(lay_out(nullptr)));

  // The batch's edge, staggering and the time limit need no more, so the heap stays as it is.
  const int64_t usual =
      std::min(rows_per_environment, 3 + (time_limit > 0 ? rows_per_environment / time_limit : 0));
  for (Bootstraps& own : bootstraps) {
    own.numbers.reserve(usual * (1 + spaces.observation.size() + critic_observation_size));
    own.images.reserve(usual * spaces.channels.image_bytes());
  }
}

}  // namespace keel
