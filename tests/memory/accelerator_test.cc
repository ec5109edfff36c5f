// What only the simulated accelerator can show: who touches the device, and how often.
#include <keel/algos/trpo.h>
#include <keel/simulators/tensor_simulator.h>
#include <keel/value_functions/mlp_value_function.h>

#include "support/simulated_device.h"
#include "support/tensor_fixtures.h"

namespace keel {
namespace {

Config on_accelerator(Config::Overrides overrides = {}) {
  overrides.insert(
      overrides.begin(),
      {std::string("device=") + simulated::kDevice, "evaluation.every=0", "sampler.batch_steps=512",
       "value_function.epochs=1", "algo={fit_value_first: false, fisher_stride: 1}"});
  return Config::preset("trpo", "HalfCheetah-v5", overrides);
}

simulated::Traffic traffic_of_an_epoch(const Config& config) {
  Trainer trainer(config);
  simulated::take_traffic();
  EXPECT_EQ(trainer.run_epoch()["backtracks"], 0);
  return simulated::take_traffic();
}

TEST(SimulatedAccelerator, RefusesMixedDevicesAndHostReads) {
  const Tensor there = at::ones({2}, open_device(simulated::kDevice));
  EXPECT_THAT(message_of<c10::Error>([&] { there + at::ones({2}); }), HasSubstr("same device"));
  GTEST_FLAG_SET(death_test_style, "threadsafe");
  EXPECT_DEATH(std::cout << *there.data_ptr<float>(), "");
}

TEST(SimulatedAccelerator, TheBatchGoesOverOnceAndTheWeightsComeBackOnce) {
  const simulated::Traffic traffic = traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4"}));
  // Each row: an observation, an action, its time, reward, advantage and return, its ending, and a
  // shuffled index. Then the states that rows bootstrap from, a few for each environment.
  const int rows = 512 * (4 * (17 + 6 + 4) + 1 + 8);
  const int most_bootstraps = 2 * on_accelerator().run().sampler.envs;
  EXPECT_THAT(traffic.bytes_in,
              AllOf(testing::Gt(rows), testing::Le(rows + most_bootstraps * 4 * 18)));
  const int weights = 18 * 64 + 65 * 64 + 65 * 6 + 6;
  EXPECT_NEAR(traffic.bytes_out, 4 * (weights + 512 + most_bootstraps), 64)
      << "beside a value for each state, and a few scalars";
}

TEST(SimulatedAccelerator, FittingFirstMovesOnlyTheValuesAndAdvantagesAgain) {
  const simulated::Traffic plain = traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4"}));
  const simulated::Traffic first =
      traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4", "algo.fit_value_first=true"}));
  EXPECT_EQ(first.waits - plain.waits, 1);
  EXPECT_EQ(first.uploads, plain.uploads);
  EXPECT_EQ(first.bytes_in - plain.bytes_in, 4 * 2 * 512);
  EXPECT_THAT(first.bytes_out - plain.bytes_out,
              AllOf(testing::Gt(4 * 512), testing::Le(4 * (512 + 32))));
}

TEST(SimulatedAccelerator, ConjugateGradientsDoesNotWaitEachIteration) {
  EXPECT_EQ(
      traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4", "algo.cg_iterations=2"})).waits,
      traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4", "algo.cg_iterations=20"})).waits);
}

// With the default options.
TEST(SimulatedAccelerator, AnUpdateHasFewLaunchesAndWaits) {
  Bandit bandit(continuous_spaces(17, 6), {}, 2048, open_device(simulated::kDevice));
  MlpValueFunction critic({}, bandit.context);
  Trpo::Options options;
  options.line_search.trials = 1;
  Trpo trpo(options, {bandit.policy, critic, bandit.context});
  simulated::take_traffic();
  trpo.update(bandit.batch);
  const simulated::Traffic traffic = simulated::take_traffic();
  EXPECT_LE(traffic.launches, 3000);
  EXPECT_LE(traffic.waits + traffic.uploads, 10);  // Two are for the advantages after the fit.
  std::cout << traffic.launches << " launches, " << traffic.waits << " reads and "
            << traffic.uploads << " uploads\n";
}

class MeteredTrpo : public Trpo {
 public:
  using Trpo::Trpo;

  Metrics update(const Batch& batch) override {
    simulated::take_traffic();
    Metrics metrics = Trpo::update(batch);
    traffic = simulated::take_traffic();
    return metrics;
  }

  static inline simulated::Traffic traffic;
};

TEST(SimulatedAccelerator, WithGraphsAPendulumUpdateIsAFewLaunches) {
  Registry registry;
  registry.add_algorithm<MeteredTrpo>("metered");
  Setting settings =
      Config::preset("trpo", "InvertedDoublePendulum-v5",
                     {std::string("device=") + simulated::kDevice, "cuda_graphs=true"})
          .resolved();
  settings.set("algo.name", Setting::of("metered"));
  Trainer trainer(Config({.file = settings}, registry));
  run_epochs(trainer, 3);
  const simulated::Traffic& traffic = MeteredTrpo::traffic;
  EXPECT_THAT(traffic.launches, AllOf(testing::Gt(2), testing::Le(60)));
  EXPECT_LE(traffic.waits + traffic.uploads, 3);
  std::cout << traffic.launches << " launches, " << traffic.waits << " reads and "
            << traffic.uploads << " uploads\n";
}

// It pays each action's negative square, and never ends.
class Still : public TensorSimulator {
 public:
  Start start(int64_t /*seed*/, bool /*stagger*/) override { return {{zeros_}, zeros_.flatten()}; }
  Outcome step(const Tensor& actions) override {
    return {.next = {actions}, .figures = at::cat({-actions.square(), zeros_, zeros_}, 1)};
  }

 private:
  Tensor zeros_ = at::zeros({8, 1}, open_device(simulated::kDevice));
};

TEST(SimulatedAccelerator, ATensorSimulatorsStepsNeverWaitOrCrossToTheHost) {
  const auto traffic_with = [](int rows) {
    TrainerParts parts;
    parts.task.spaces = continuous_spaces(1, 1);
    parts.task.make_tensor_simulator = [](int64_t, int64_t) { return std::make_unique<Still>(); };
    Trainer trainer(Config::of(
        parts,
        {std::string("device=") + simulated::kDevice, "evaluation.every=0", "sampler.envs=8",
         concat("sampler.batch_steps=", rows), "algo={line_search_trials: 1, cg_iterations: 1}"}));
    trainer.run_epoch();
    simulated::take_traffic();
    trainer.run_epoch();
    return simulated::take_traffic();
  };
  const simulated::Traffic few = traffic_with(32);
  const simulated::Traffic many = traffic_with(128);
  EXPECT_EQ(many.waits, few.waits);
  EXPECT_EQ(many.uploads, few.uploads);
}

TEST(SimulatedAccelerator, AnEpochAddsOnlyItsChecksAndTheActorsWeights) {
  const simulated::Traffic traffic = traffic_of_an_epoch(on_accelerator({"algo.max_kl=1e-4"}));
  EXPECT_LE(traffic.waits, 8);
  EXPECT_LE(traffic.uploads, 4);
}

TEST(SimulatedAccelerator, ARunTouchesNoOtherDevice) {
  const int64_t before = simulated::allocations_on(0);
  Trainer trainer(on_accelerator({std::string("device=") + simulated::kDevice + ":1"}));
  run_epochs(trainer, 3);
  EXPECT_EQ(simulated::allocations_on(0), before);
  EXPECT_GT(simulated::allocations_on(1), 0);
}

TEST(SimulatedAccelerator, RanksOnAHostTakeDevicesInTurn) {
  EXPECT_EQ(open_device(simulated::kDevice, 1).index(), 1);
  EXPECT_EQ(open_device(simulated::kDevice, 2).index(), 0);
  EXPECT_THAT(message_of([] { open_device(std::string(simulated::kDevice) + ":2"); }),
              HasSubstr("the last one here"));
}

TEST(SimulatedAccelerator, TheGuardWillNotVouchForDeadCounters) {
  simulated::set_counters_dead(true);
  EXPECT_THAT(message_of([] { Trainer{on_accelerator()}; }), HasSubstr("cannot vouch"));
  simulated::set_counters_dead(false);
}

TEST(Accelerator, Tf32FromTheEnvironmentIsStated) {
  setenv("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE", "1", 1);
  testing::internal::CaptureStderr();
  open_device("simulated");
  unsetenv("TORCH_ALLOW_TF32_CUBLAS_OVERRIDE");
  EXPECT_THAT(testing::internal::GetCapturedStderr(), HasSubstr("OVERRIDE=1 rounds"));
}

}  // namespace
}  // namespace keel
