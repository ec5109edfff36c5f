#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/gymnasium/speed_limit.h>

namespace keel {
namespace {

class HalfCheetah : public Runner {
 public:
  struct Options : RunningOptions {
    Options() : RunningOptions{{.ctrl_cost_weight = 0.1, .reset_noise_scale = 0.1}} {}
  };

  explicit HalfCheetah(const Options& options)
      : Runner({.model = "half_cheetah.xml", .frame_skip = 5, .velocity_noise = Noise::kNormal},
               options, {"reward_forward", "reward_ctrl", "x_velocity"}) {}

 private:
  [[nodiscard]] Step score(Values action) const override {
    set_info({forward_reward(), -control_cost(action), rate()});
    return {.reward = forward_reward() - control_cost(action)};
  }
};

}  // namespace

EnvironmentMaker read_half_cheetah(OptionReader& reader) {
  return read_speed_limit(reader, Speed::kSignedForward, read_task<HalfCheetah>(reader));
}

}  // namespace keel
