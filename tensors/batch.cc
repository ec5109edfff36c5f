#include <keel/tensors/batch.h>

#include <ATen/ops/zeros.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

std::vector<int64_t> rows_that_bootstrap(const HostBatch& batch) {
  std::vector<int64_t> rows;
  for (int64_t row = 0; row < batch.rows; ++row) {
    if (bootstraps(batch.endings[row])) rows.push_back(row);
  }
  return rows;
}

}  // namespace

Batch::Batch(const BatchHeader& header, const Spaces& spaces, at::Device device)
    : BatchHeader(header),
      spaces_(spaces),
      host(header, spaces,
           [this](size_t bytes) {
             host_memory_ = at::zeros({static_cast<int64_t>(bytes)}, at::kByte);
             return static_cast<std::byte*>(host_memory_.data_ptr());
           }),
      observation_size(spaces.observation.size()),
      action_size(spaces.action.size()) {
  device_memory_ = host_memory_.to(device);
  const auto tensor = [&](auto field, at::IntArrayRef shape, at::ScalarType type = at::kFloat) {
    const std::span bytes = std::as_bytes(field);
    const int64_t start = bytes.data() - static_cast<const std::byte*>(host_memory_.data_ptr());
    // As a mere view, it would look changed to autograd whenever another field was.
    return device_memory_.narrow(0, start, std::ssize(bytes))
        .view(type)
        .view(shape)
        .variable_data();
  };
  states.observations = tensor(host.observations, {rows, observation_size});
  states.times = tensor(host.times, {rows});
  if (critic_observation_size > 0)
    states.critic_observations = tensor(host.critic_observations, {rows, critic_observation_size});
  for (size_t i = 0; i < host.images.size(); ++i) {
    const Image& image = spaces.channels.images[i];
    std::vector<int64_t> shape = image.shape;
    shape.insert(shape.begin(), rows);
    states.images.push_back(tensor(host.images[i], shape, image.is_float ? at::kFloat : at::kByte));
  }
  if (spaces.channels.action_mask)
    states.action_mask = tensor(host.action_masks, {rows, spaces.policy_outputs()}, at::kBool);
  actions = tensor(host.actions, {rows, action_size});
  rewards = tensor(host.rewards, {rows});
  endings = tensor(host.endings, {rows}, at::kByte);
  for (size_t i = 0; i < host.costs.size(); ++i)
    costs[spaces.channels.costs[i]] = tensor(host.costs[i], {rows});
  if (memory_size == 0) return;
  states.memory = tensor(host.memory, {rows, memory_size});
  keep_order();
}

const Tensor& Batch::cost(const std::string& name) const {
  if (const auto found = costs.find(name); found != costs.end()) return found->second;
  throw InputError(
      concat("the task has no cost named ", name, "; ",
             costs.empty() ? "it declares none" : suggest(name, spaces_.channels.costs)));
}

States Batch::bootstrap_states() const {
  States result = device_bootstraps ? *device_bootstraps : host_bootstraps();
  if (!states.places.defined()) return result;
  const Tensor cut = keel::upload(rows_that_bootstrap(host), device_memory_.device());
  result.places = states.places.index_select(0, cut).add_(1);
  return result;
}

States Batch::host_bootstraps() const {
  std::vector<float> numbers;
  std::vector<uint8_t> images;
  for (const HostBatch::Bootstraps& own : host.bootstraps) {
    numbers.insert(numbers.end(), own.numbers.begin(), own.numbers.end());
    images.insert(images.end(), own.images.begin(), own.images.end());
  }
  const int64_t width = 1 + observation_size + critic_observation_size;
  const std::vector<Tensor> parts =
      keel::upload(numbers, device_memory_.device())
          .view({std::ssize(numbers) / width, width})
          .split_with_sizes({1, observation_size, critic_observation_size}, 1);
  const States result{parts[1], parts[0].squeeze(1),
                      critic_observation_size > 0 ? parts[2] : Tensor(),
                      split_images(images, spaces_.channels.images)};
  return result.map([&](const Tensor& field) {
    return (field.is_cpu() ? send(field, device_memory_.device()) : field).contiguous();
  });
}

States Batch::next_states() const {
  std::vector<int64_t> following(rows);
  for (int64_t row = 0; row < rows; ++row)
    following[row] = host.endings[row] == Ending::kNone ? row + 1 : row;
  States next = states.select(keel::upload(following, device_memory_.device()));
  next.action_mask = next.memory = Tensor();
  next.sequence = 1;
  if (next.places.defined()) next.places = states.places.add(1);
  const Tensor places = keel::upload(rows_that_bootstrap(host), device_memory_.device());
  const States others = bootstrap_states();
  for (Tensor States::* const field :
       {&States::observations, &States::times, &States::critic_observations}) {
    if ((next.*field).defined()) (next.*field).index_copy_(0, places, others.*field);
  }
  for (size_t i = 0; i < next.images.size(); ++i)
    next.images[i].index_copy_(0, places, others.images[i]);
  return next;
}

void Batch::keep_order() {
  if (own_places.defined()) return;
  own_places = rewards.new_empty({rows}, at::kLong);
  states.places = rewards.new_empty({rows}, at::kLong);
  states.sequence = rows_per_environment;
  number_places();
}

void Batch::number_places() {
  std::vector<int64_t> own(rows);
  for (int64_t row = 1; row < rows; ++row)
    own[row] = own[row - 1] + (host.endings[row - 1] == Ending::kNone ? 1 : 2);
  std::vector<int64_t> shown = own;
  for (size_t row = 0; row < host.originals.size(); ++row) shown[row] = own[host.originals[row]];
  own_places.copy_(keel::upload(own, rewards.device()));
  states.places.copy_(keel::upload(shown, rewards.device()));
}

void Batch::upload() {
  static_cast<BatchHeader&>(*this) = host;
  if (own_places.defined()) number_places();
  if (device_memory_.is_cpu()) return;
  const int64_t start =
      device_bootstraps ? static_cast<int64_t>(sizeof(float)) * states.times.storage_offset() : 0;
  device_memory_.slice(0, start).copy_(host_memory_.slice(0, start));
}

}  // namespace keel
