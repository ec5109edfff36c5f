// Steer a point to the origin, against a wind.
//     custom_environment check Homing
//     custom_environment train ppo Homing env.wind=0.02 total_steps=50000
#include <algorithm>
#include <array>
#include <cmath>

#include <keel/experiments/launch.h>

class Homing : public keel::Environment {
 public:
  struct Options {
    double wind = 0.01;

    void declare(keel::OptionReader& reader) {
      reader.add("wind", wind, "Gusts", keel::at_least(0));
    }
  };

  explicit Homing(const Options& options) : options_(options) {}

  [[nodiscard]] keel::Spaces spaces() const override {
    return {.observation = keel::Box::symmetric(2), .action = keel::Box::symmetric(2, 1)};
  }

  void reset(keel::Random& random, std::span<double> observation) override {
    position_ = {random.uniform(-1, 1), random.uniform(-1, 1)};
    std::ranges::copy(position_, observation.begin());
  }

  keel::Step step(std::span<const double> action, keel::Random& random,
                  std::span<double> observation) override {
    for (int i = 0; i < 2; ++i) position_[i] += 0.1 * action[i] + options_.wind * random.normal();
    std::ranges::copy(position_, observation.begin());
    return {.reward = -std::hypot(position_[0], position_[1])};
  }

  void visit(const keel::State& state) override { state.add("position", position_); }

 private:
  Options options_;
  std::array<double, 2> position_{};
};

int main(int argc, char** argv) {
  keel::Registry registry;
  registry.add_environment<Homing>("Homing", "Steer to the origin", /*max_episode_steps=*/50);
  return keel::launch(argc, argv, registry);
}
