#include <keel/policies/tensor_actor.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/policies/sampling.h>
#include <keel/tensors/device.h>
#include <keel/tensors/transfer.h>

namespace keel {
namespace {

void require_fit(const Distribution& distribution, const Spaces& spaces) {
  const bool continuous = spaces.choices == 0;
  const int64_t size = spaces.policy_outputs();
  std::vector<int64_t> shape = {size};
  if (!continuous && spaces.action.size() > 1) shape = {spaces.action.size(), spaces.choices};
  if (distribution.is_gaussian() != continuous || distribution.location().dim() < 2 ||
      distribution.location().sizes().slice(1) != shape ||
      (continuous && distribution.log_std().numel() != size)) {
    throw InputError(concat("for this task the policy must return a ",
                            continuous ? "gaussian with a mean and log-std" : "categorical",
                            " of shape [rows, ", c10::Join(", ", shape), "]"));
  }
}

class TensorActor : public Actor {
 public:
  TensorActor(std::function<Decision(const States&)> forward, const Spaces& spaces, int64_t width)
      : forward_(std::move(forward)), images_(spaces.channels.images) {
    memory_size = width;
    require_fit(unmasked(States::blank(spaces, width)).distribution, spaces);
  }

  void act(std::span<const float> observation, Random* noise,
           std::span<float> action) const override {
    act_on_rows({observation}, {&noise, 1}, action);
  }

  void act_on_rows(const Inputs& inputs, std::span<Random* const> noise,
                   std::span<float> actions) const override {
    require_memory_of(inputs, noise.size());
    use_one_tensor_thread();
    const int64_t rows = std::ssize(noise);
    const auto matrix = [&](auto values) {
      return borrow(values.data(), {rows, std::ssize(values) / rows});
    };
    // The copy is aligned, and MKL's last bits depend on alignment.
    const Decision decision =
        unmasked({.observations = matrix(inputs.observations).clone(),
                  .images = split_images(inputs.images, images_),
                  .memory = memory_size > 0 ? matrix(inputs.memory).clone() : Tensor()});
    if (memory_size > 0) std::ranges::copy(download(decision.memory), inputs.memory.begin());
    const Distribution choices = decision.distribution.masked(
        inputs.action_masks.empty() ? Tensor() : matrix(inputs.action_masks).to(at::kBool));
    const std::vector<float> locations = download(choices.location());
    const std::vector<float> log_stds =
        choices.is_gaussian() ? download(choices.log_std()) : std::vector<float>();
    const size_t width = locations.size() / noise.size();
    const size_t normals = inputs.normals.size() / noise.size();
    for (size_t row = 0; row < noise.size(); ++row) {
      const std::span location = std::span(locations).subspan(row * width, width);
      if (choices.is_gaussian()) {
        // The log-std may be one row that all share.
        sample_gaussian(location, std::span(log_stds).subspan(row * width % log_stds.size(), width),
                        noise[row], inputs.normals.subspan(row * normals, normals),
                        actions.subspan(row * width, width));
      } else {
        const size_t count = actions.size() / noise.size();
        sample_choices(location, noise[row], actions.subspan(row * count, count));
      }
    }
  }

 private:
  [[nodiscard]] Decision unmasked(const States& states) const {
    const at::NoGradGuard no_graph;
    try {
      return forward_(states);
    } catch (c10::Error& error) {
      error.add_context("in the policy's forward");
      throw;
    }
  }

  std::function<Decision(const States&)> forward_;
  std::vector<Image> images_;
};

}  // namespace

std::unique_ptr<Actor> make_tensor_actor(std::function<Decision(const States&)> forward,
                                         const Spaces& spaces, int64_t memory_size) {
  return std::make_unique<TensorActor>(std::move(forward), spaces, memory_size);
}

}  // namespace keel
