#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include <keel/envs/tasks.h>

namespace keel {
namespace {

// Barto, Sutton and Anderson (1983), with Euler steps.
class CartPole : public Environment {
 public:
  struct Options {
    bool sutton_barto_reward = false;

    void declare(OptionReader& reader) {
      reader.add("sutton_barto_reward", sutton_barto_reward, "Give -1 on falling and 0 otherwise");
    }
  };

  explicit CartPole(const Options& options) : options_(options) {}

  [[nodiscard]] Spaces spaces() const override {
    return Spaces::discrete({{-2 * kTrack, -kInfinity, -2 * kTilt, -kInfinity},
                             {2 * kTrack, kInfinity, 2 * kTilt, kInfinity}},
                            2);
  }

  void reset(Random& random, std::span<double> observation) override {
    for (double& value : state_) value = random.uniform(-0.05, 0.05);
    std::ranges::copy(state_, observation.begin());
  }

  Step step(std::span<const double> action, Random& /*random*/,
            std::span<double> observation) override {
    constexpr double kGravity = 9.8;
    constexpr double kPoleMass = 0.1;
    constexpr double kMass = 1 + kPoleMass;
    constexpr double kHalfLength = 0.5;
    constexpr double kSeconds = 0.02;
    const auto [x, velocity, angle, spin] = state_;
    const double force = action[0] == 1 ? 10 : -10;
    const double cosine = std::cos(angle);
    const double push = (force + kPoleMass * kHalfLength * spin * spin * std::sin(angle)) / kMass;
    const double swing = (kGravity * std::sin(angle) - cosine * push) /
                         (kHalfLength * (4.0 / 3 - kPoleMass * cosine * cosine / kMass));
    const double acceleration = push - kPoleMass * kHalfLength * swing * cosine / kMass;
    state_ = {x + kSeconds * velocity, velocity + kSeconds * acceleration, angle + kSeconds * spin,
              spin + kSeconds * swing};
    std::ranges::copy(state_, observation.begin());
    const bool failed = std::abs(state_[0]) > kTrack || std::abs(state_[2]) > kTilt;
    const double penalty = failed ? -1 : 0;
    return {.reward = options_.sutton_barto_reward ? penalty : 1, .terminated = failed};
  }

  void visit(const State& state) override { state.add("physics", state_); }

 private:
  static constexpr double kTrack = 2.4;
  static constexpr double kTilt = 12 * std::numbers::pi / 180;

  Options options_;
  std::array<double, 4> state_{};
};

}  // namespace

EnvironmentMaker read_cart_pole(OptionReader& reader) { return read_task<CartPole>(reader); }

}  // namespace keel
