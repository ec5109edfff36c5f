#include <cmath>

#include <keel/envs/gymnasium/locomotion.h>
#include <keel/envs/tasks.h>

namespace keel {
namespace {

class InvertedPendulum : public GymnasiumTask {
 public:
  struct Options {
    double reset_noise_scale = 0.01;

    void declare(OptionReader& reader) { declare_reset_noise(reader, reset_noise_scale); }
  };

  explicit InvertedPendulum(const Options& options)
      : GymnasiumTask("inverted_pendulum.xml", 2, {"reward_survive"}), options_(options) {}

 private:
  void randomize(Random& random) override {
    perturb(random, options_.reset_noise_scale, Noise::kUniform);
  }

  void observe(std::vector<double>& observation) const override {
    append(observation, positions());
    append(observation, velocities());
  }

  [[nodiscard]] Step score(Values /*action*/) const override {
    const bool fallen = std::abs(positions()[1]) > 0.2;
    const double bonus = fallen ? 0 : 1;
    set_info({bonus});
    return {.reward = bonus, .terminated = fallen};
  }

  Options options_;
};

}  // namespace

EnvironmentMaker read_inverted_pendulum(OptionReader& reader) {
  return read_task<InvertedPendulum>(reader);
}

}  // namespace keel
