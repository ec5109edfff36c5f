// Swing a pole up and hold it there: a MuJoCo task is a model and three small functions.
//     custom_mujoco_task train trpo SwingUp total_steps=200000
#include <cmath>

#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/experiments/launch.h>

constexpr const char* kPole = R"(<mujoco>
  <worldbody>
    <light pos="0 -2 2"/>
    <body><joint name="pivot" axis="0 1 0" damping="0.02"/>
      <geom type="capsule" fromto="0 0 0  0 0 -0.5" size="0.03" mass="0.5"/></body>
  </worldbody>
  <actuator><motor joint="pivot" ctrlrange="-1 1"/></actuator>
</mujoco>)";

class SwingUp : public keel::MujocoEnvironment {
 public:
  SwingUp() : MujocoEnvironment(pole(), /*frame_skip=*/25) {}

 private:
  static keel::MujocoModel pole() {
    static const keel::MujocoModel kShared = keel::parse_mujoco_model(kPole);
    return kShared;
  }

  void randomize(keel::Random& random) override { perturb(random, 3); }

  void observe(std::vector<double>& observation) const override {
    observation = {std::cos(positions()[0]), std::sin(positions()[0]), velocities()[0]};
  }

  [[nodiscard]] keel::Step score(std::span<const double> action) const override {
    return {.reward = -std::cos(positions()[0]) - 0.01 * action[0] * action[0]};
  }
};

int main(int argc, char** argv) {
  keel::Registry registry;
  registry.add_environment<SwingUp>("SwingUp", "Swing a pole up", /*max_episode_steps=*/100);
  return keel::launch(argc, argv, registry);
}
