#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <keel/envs/tasks.h>

namespace keel {
namespace {

// A rod of unit mass and length. Angle 0 is upright.
class Pendulum : public Environment {
 public:
  struct Options {
    double gravity = 10;

    void declare(OptionReader& reader) { reader.add("g", gravity, "Gravity, in m/s²"); }
  };

  explicit Pendulum(const Options& options) : options_(options) {}

  [[nodiscard]] Spaces spaces() const override {
    return {{{-1, -1, -kMaxSpin}, {1, 1, kMaxSpin}}, Box::symmetric(1, 2)};
  }

  void reset(Random& random, std::span<double> observation) override {
    state_ = {random.uniform(-std::numbers::pi, std::numbers::pi), random.uniform(-1, 1)};
    observe(observation);
  }

  Step step(std::span<const double> action, Random& /*random*/,
            std::span<double> observation) override {
    constexpr double kSeconds = 0.05;
    auto& [angle, spin] = state_;
    const double torque = action[0];
    const double tilt = std::remainder(angle, 2 * std::numbers::pi);
    const double cost = tilt * tilt + 0.1 * spin * spin + 0.001 * torque * torque;
    spin += (1.5 * options_.gravity * std::sin(angle) + 3 * torque) * kSeconds;
    spin = std::clamp(spin, -kMaxSpin, kMaxSpin);
    angle += spin * kSeconds;
    observe(observation);
    return {.reward = -cost};
  }

  void visit(const State& state) override { state.add("physics", state_); }

 private:
  static constexpr double kMaxSpin = 8;

  void observe(std::span<double> observation) const {
    observation[0] = std::cos(state_[0]);
    observation[1] = std::sin(state_[0]);
    observation[2] = state_[1];
  }

  Options options_;
  std::array<double, 2> state_{};
};

}  // namespace

EnvironmentMaker read_pendulum(OptionReader& reader) { return read_task<Pendulum>(reader); }

}  // namespace keel
