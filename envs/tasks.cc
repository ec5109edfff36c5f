#include <keel/envs/tasks.h>

namespace keel {

const std::vector<BuiltinTask>& builtin_tasks() {
  static const std::vector<BuiltinTask> kTasks = {
      {"InvertedPendulum-v5", "Balance a pole on a cart", 1000, read_inverted_pendulum},
      {"InvertedDoublePendulum-v5", "Balance two poles on a cart", 1000,
       read_inverted_double_pendulum},
      {"Reacher-v5", "Reach a target with a two-joint arm", 50, read_reacher},
      {"Pusher-v5", "Push a cylinder to a goal", 100, read_pusher},
      {"Swimmer-v5", "Swim with three links", 1000, read_swimmer},
      {"Hopper-v5", "Hop on one leg", 1000, read_hopper},
      {"Walker2d-v5", "Walk on two legs, in a plane", 1000, read_walker2d},
      {"HalfCheetah-v5", "Run on two legs, in a plane", 1000, read_half_cheetah},
      {"Ant-v5", "Run on four legs", 1000, read_ant},
      {"Humanoid-v5", "Walk upright", 1000, read_humanoid},
      {"HumanoidStandup-v5", "Get up from the floor", 1000, read_humanoid_standup},
      {"CartPole-v1", "Balance a pole by pushing left or right", 500, read_cart_pole},
      {"Pendulum-v1", "Swing a pendulum up", 200, read_pendulum},
      {"robot", "Your own MJCF model, described in YAML", 1000, read_robot, "model"},
  };
  return kTasks;
}

}  // namespace keel
