#pragma once

#include <algorithm>

#include <keel/core/errors.h>
#include <keel/experiments/registry.h>

namespace keel {

// The first state shows one of three choices, which pays at every step. Another one is masked.
class Recall : public Environment {
 public:
  // An episode may end after any step, with a chance of one in `mean_length`.
  static Task task(bool has_picture, int64_t limit = 11, int64_t mean_length = 12) {
    return {[=] { return std::make_unique<Recall>(has_picture, mean_length); }, limit, "Recall"};
  }

  static Registry registry() {
    Registry registry;
    registry.add_task("recall", "", task(false));
    registry.add_task("pictures", "", task(true));
    return registry;
  }

  Recall(bool has_picture, int64_t mean_length)
      : has_picture_(has_picture), mean_length_(mean_length) {}

  [[nodiscard]] Spaces spaces() const override {
    Spaces spaces = Spaces::discrete(Box::symmetric(3), 4);
    spaces.channels = {.costs = {"first"}, .action_mask = true};
    if (has_picture_) spaces.channels.images = {{"picture", {8, 8}}};
    return spaces;
  }
  void reset(Random& random, std::span<double> observation) override {
    std::ranges::fill(observation, 0);
    observation[cue_ = random.below(3)] = 1;
    shade_ = 100 * cue_;
  }
  Step step(std::span<const double> action, Random& random,
            std::span<double> observation) override {
    if (action[0] == 3) throw Error("that choice is masked");
    std::ranges::fill(observation, 0);
    shade_ = random.below(256);
    cost_ = action[0] == 0 ? 1 : 0;
    return {action[0] == static_cast<double>(cue_) ? 1.0 : 0.0, random.below(mean_length_) == 0};
  }
  void report_channels(ChannelValues& values) const override {
    values.costs = {cost_};
    values.action_mask = {1, 1, 1, 0};
    if (has_picture_) values.images.assign(64, shade_);
  }
  void visit(const State& state) override { state.add("cue", cue_); }

 private:
  bool has_picture_;
  int64_t mean_length_;
  int64_t cue_ = 0;
  int64_t shade_ = 0;
  double cost_ = 0;
};

}  // namespace keel
