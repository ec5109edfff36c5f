#include <cmath>

#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class InvertedDoublePendulum : public GymnasiumTask {
 public:
  struct Options {
    double healthy_reward = 10;
    double reset_noise_scale = 0.1;

    void declare(OptionReader& reader) {
      reader.add("healthy_reward", healthy_reward, "Reward for each step that ends upright");
      declare_reset_noise(reader, reset_noise_scale);
    }
  };

  explicit InvertedDoublePendulum(const Options& options)
      : GymnasiumTask("inverted_double_pendulum.xml", 5,
                      {"reward_survive", "distance_penalty", "velocity_penalty"}),
        options_(options) {}

 private:
  void randomize(Random& random) override {
    perturb(random, options_.reset_noise_scale, Noise::kNormal);
  }

  void observe(std::vector<double>& observation) const override {
    const Values q = positions();
    observation = {q[0], std::sin(q[1]), std::sin(q[2]), std::cos(q[1]), std::cos(q[2])};
    append(observation, velocities(), {-10, 10});
    append(observation, {data().qfrc_constraint, 1}, {-10, 10});
  }

  [[nodiscard]] Step score(Values /*action*/) const override {
    const double x = data().site_xpos[0];  // The tip of the second pole.
    const double height = data().site_xpos[2];
    const Values v = velocities();
    const double distance = 0.01 * x * x + (height - 2) * (height - 2);
    const double speed = 1e-3 * v[1] * v[1] + 5e-3 * v[2] * v[2];
    const bool fallen = height <= 1;
    const double bonus = fallen ? 0 : options_.healthy_reward;
    set_info({bonus, -distance, -speed});
    return {.reward = bonus - distance - speed, .terminated = fallen};
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_inverted_double_pendulum(OptionReader& reader) {
  return read_task<InvertedDoublePendulum>(reader);
}

}  // namespace keel
