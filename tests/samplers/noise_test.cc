#include <cmath>

#include "support/sampling.h"

namespace keel {
namespace {

// Each observation is an autoregressive process, in units and about a level of its own.
class Drifting : public Environment {
 public:
  explicit Drifting(std::vector<double> kept) : kept_(std::move(kept)), values_(kept_.size()) {}

  static Task task(const std::vector<double>& kept, int64_t limit = 1000) {
    return {[kept] { return std::make_unique<Drifting>(kept); }, limit};
  }

  [[nodiscard]] Spaces spaces() const override {
    return {Box::symmetric(std::ssize(kept_)), Box::symmetric(1, 1)};
  }
  void reset(Random& random, std::span<double> observation) override {
    for (double& value : values_) value = random.normal();
    step({}, random, observation);
  }
  Step step(std::span<const double> /*action*/, Random& random,
            std::span<double> observation) override {
    for (size_t i = 0; i < kept_.size(); ++i) {
      values_[i] = kept_[i] * values_[i] + std::sqrt(1 - kept_[i] * kept_[i]) * random.normal();
      observation[i] = std::pow(100, i) * (values_[i] + 7);
    }
    return {};
  }

 private:
  std::vector<double> kept_;
  std::vector<double> values_;
};

// Its action is the noise that it is given.
struct NoiseActor : FixedActor {
  NoiseActor() : FixedActor(0, 1) {}

  void act_on_rows(const Inputs& inputs, std::span<Random* const> noise,
                   std::span<float> actions) const override {
    if (inputs.normals.empty()) return FixedActor::act_on_rows(inputs, noise, actions);
    std::ranges::copy(inputs.normals, actions.begin());
  }
};

constexpr int64_t kRows = 32'000;

// The mean of each action times the one `lag` rows later.
double covariance(const HostBatch& batch, int64_t lag) {
  double sum = 0;
  for (int64_t row = lag; row < kRows; ++row) sum += batch.actions[row] * batch.actions[row - lag];
  return sum / kRows;
}

TEST(Autocorrelation, IsTheMedianOfTheObservationsInAnyUnits) {
  for (const double kept : {0.1, 0.5, 0.9}) {
    Sampling run(Drifting::task({0, kept, 1}, 20), raw(8, kRows));
    EXPECT_NEAR(run.collect().autocorrelation, kept, 0.02);
  }
}

TEST(Autocorrelation, CountsWhiteNoiseAsTheFastestOtherObservation) {
  const auto measured = [](const std::vector<double>& kept) {
    return Sampling(Drifting::task(kept), raw(8, kRows)).collect().autocorrelation;
  };
  EXPECT_NEAR(measured({0, 0, 0, 0, 0, 0.9, 0.95}), 0.9, 0.02);
  EXPECT_NEAR(measured({0, 0, 0.9, 0.95}), 0.9, 0.02);
  EXPECT_NEAR(measured({0, 0, 0, 0, 0.2, 0.9, 0.95}), 0.2, 0.02);
  EXPECT_NEAR(measured({0, 0, 0}), 0, 0.02);
}

TEST(Autocorrelation, IsZeroForEpisodesOfOneStepAndTypicalIfNothingVaries) {
  EXPECT_EQ(Sampling(Drifting::task({0.5}, 1), raw(8, 64)).collect().autocorrelation, 0);
  const auto stay = [](double& count, double) { return Step{count = 0}; };
  EXPECT_EQ(Sampling(Counter::task(9, stay), raw(8, 64)).collect().autocorrelation,
            BatchHeader().autocorrelation);
}

TEST(CorrelatedNoise, FollowsTheTaskFadesOutAndKeepsItsVariance) {
  for (const auto& [kept, full] : {std::pair{0.3, 0.0}, {0.8, 0.6}, {0.99, 0.9}}) {
    SamplerOptions options = raw(8, kRows);
    options.correlation_steps = 4 * kRows;
    Sampling run(Drifting::task({kept}), options);
    for (const double share : {0.0, 0.75, 0.5, 0.25, 0.0, 0.0}) {  // The first batch measures.
      const HostBatch& batch = run.collect(NoiseActor());
      EXPECT_NEAR(covariance(batch, 0), 1, 0.05);
      EXPECT_NEAR(covariance(batch, 1), share * full, 0.05) << kept << ", " << share;
      run.sampler.statistics.accept();
    }
  }
}

TEST(CorrelatedNoise, DoesNotJoinEpisodes) {
  SamplerOptions options = raw(8, kRows);
  options.correlation_steps = 1000 * kRows;
  Sampling run(Drifting::task({0.99}, 2), options);
  run.collect();
  run.sampler.statistics.accept();
  const HostBatch& batch = run.collect(NoiseActor());
  EXPECT_NEAR(covariance(batch, 1), 0.9 / 2, 0.03);
  EXPECT_NEAR(covariance(batch, 2), 0, 0.03);
}

}  // namespace
}  // namespace keel
