// CUDA graphs must change nothing but the time that an update takes.
#include <torch/nn/modules/container/functional.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/linear.h>

#include <keel/algos/trpo.h>
#include <keel/core/text.h>
#include <keel/memory/probe.h>
#include <keel/policies/module_policy.h>
#include <keel/tensors/replay.h>
#include <keel/value_functions/module_value_function.h>

#include "support/devices.h"
#include "support/two_critics.h"

namespace keel {
namespace {

class Graphs : public DeviceTest {
 protected:
  void SetUp() override {
    DeviceTest::SetUp();
    testing::internal::CaptureStderr();
  }
  void TearDown() override { EXPECT_THAT(testing::internal::GetCapturedStderr(), warnings_); }

  // Every rate and limit falls in each of its 20 epochs.
  static Config config(const std::string& algorithm, const std::string& task, bool graphs,
                       Config::Overrides overrides = {}, const Registry& registry = {}) {
    const bool has_modules = std::ranges::count(overrides, "policy.type=module") > 0;
    if (!has_modules)
      overrides.insert(overrides.begin(), {"policy.hidden=[8]", "value_function.hidden=[8]"});
    overrides.insert(
        overrides.begin(),
        {"device=" + GetParam(), concat("cuda_graphs=", graphs ? "true" : "false"),
         "total_steps=2560", "sampler={envs: 2, batch_steps: 128}", "evaluation.every=0",
         "algo.decay_steps=100%", "value_function={epochs: 2, minibatch: 50, decay_steps: 100%}"});
    return Config::preset(algorithm, task, overrides, registry);
  }

  // On CUDA, kernels may differ in their last bits, and a simulation magnifies that. So each epoch
  // starts from the same state.
  static void expect_eager_results(const std::string& algorithm, const std::string& task,
                                   const Config::Overrides& overrides = {},
                                   const Registry& registry = {}) {
    SCOPED_TRACE(algorithm + " on " + task);
    std::vector<Arrays> starts;
    std::vector<std::vector<float>> steps;
    std::vector<Metrics> metrics;
    {
      Trainer eager(config(algorithm, task, false, overrides, registry));
      for (starts.push_back(eager.state()); !eager.finished(); starts.push_back(eager.state())) {
        const Tensor before = eager.policy().parameters().cpu().clone();
        metrics.push_back(eager.run_epoch());
        steps.push_back(download(eager.policy().parameters().cpu() - before));
      }
    }
    ASSERT_EQ(steps.size(), 20);
    for (const int first : {0, 15}) {
      Trainer replayed(config(algorithm, task, true, overrides, registry));
      for (int epoch = first; epoch < 20; ++epoch) {
        if (GetParam() == "cuda" || (epoch == first && first > 0)) replayed.restore(starts[epoch]);
        const Tensor before = replayed.policy().parameters().cpu().clone();
        const Metrics own = replayed.run_epoch();
        const Tensor step = upload(steps[epoch], at::kCPU);
        const Tensor error = replayed.policy().parameters().cpu() - before - step;
        ASSERT_LE(error.norm().item<double>(), 0.02 * step.norm().item<double>())
            << "in epoch " << epoch + 1;
        ASSERT_NEAR(own["kl"], metrics[epoch]["kl"], 0.02 * std::abs(metrics[epoch]["kl"]) + 1e-6);
      }
      if (GetParam() == "cuda") continue;
      // Each forward pass makes a module, whose discarded first weights advance the generator.
      for (const auto& [name, array] : replayed.state())
        EXPECT_TRUE(name.starts_with("generator") || array == starts.back().at(name)) << name;
    }
  }

  static void expect_eager_results_of_modules(const std::function<Tensor(Tensor)>& activation) {
    const auto network = [&](int64_t inputs, int64_t outputs) {
      namespace nn = torch::nn;
      return nn::Sequential(nn::Linear(inputs, 8), nn::Functional(activation),
                            nn::Linear(8, outputs));
    };
    Registry registry;
    registry.add_policy("module", "", module_policy(network));
    registry.add_value_function("module", "", module_value_function(network));
    expect_eager_results(
        "trpo", "Pendulum-v1",
        {"policy.type=module", "value_function.type=module", "algo.cg_iterations=2"}, registry);
  }

  // Calls it with 1, 2, 3 and 4, and returns the last result.
  [[nodiscard]] double fourth_result(const std::function<Tensor(const Tensor&)>& function) {
    Context context{continuous_spaces(), device(), pool_, ranks_, 1, 1};
    context.captures = std::make_shared<Captures>(device());
    Replay replay(context, "this");
    Tensors results;
    for (int i = 1; i <= 4; ++i) {
      results = replay(
          {}, {at::full({1}, i, at::kFloat)},
          [&](const States&, const Tensors& inputs) { return Tensors{function(inputs[0])}; });
    }
    return results[0].item<double>();
  }

  testing::Matcher<std::string> warnings_ = Not(HasSubstr("CUDA graph"));
  ThreadPool pool_{1};
  Collectives ranks_;
};
KEEL_ON_ACCELERATORS(Graphs);

TEST_P(Graphs, TrpoGivesTheEagerResult) {
  expect_eager_results("trpo", "InvertedDoublePendulum-v5",
                       {"algo.cg_iterations=4", "policy={log_std_steps: 100%}"});
}

TEST_P(Graphs, TrpoGivesTheEagerResultWithChoicesAndBacktracks) {
  expect_eager_results(
      "trpo", "CartPole-v1",
      {"algo={cg_iterations: 3, max_kl: 2, line_search_trials: 3, fisher: closed_form}"});
}

// Only a fall is rewarded, so the entropy bonus comes and goes between replays.
TEST_P(Graphs, TrpoGivesTheEagerResultWithABonusInSomeBatches) {
  expect_eager_results("trpo", "CartPole-v1",
                       {"preset=false", "env={sutton_barto_reward: true, max_episode_steps: 12}",
                        "algo={cg_iterations: 2, line_search_trials: 2}"});
}

TEST_P(Graphs, NpgPpoAndVpgGiveTheEagerResult) {
  expect_eager_results("npg", "Pendulum-v1", {"algo.cg_iterations=2"});
  expect_eager_results("ppo", "Pendulum-v1", {"algo={epochs: 1, minibatch: 50}"});
  expect_eager_results("vpg", "Pendulum-v1");
}

TEST_P(Graphs, ConstrainedAlgorithmsGiveTheEagerResult) {
  for (const char* name : {"cpo", "trpo_lagrangian"})
    expect_eager_results(name, "Hopper-v5",
                         {"algo.cg_iterations=2", "env.speed_limit=0.1", "algo.limits.speed=3"});
}

TEST_P(Graphs, MasksImagesAndCancelledDriftGiveTheEagerResult) {
  Registry registry;
  add_walkers(registry);
  expect_eager_results(
      "trpo", "doors",
      {"algo={cg_iterations: 2, line_search_trials: 2}", "policy.cancel_drift=true"}, registry);
}

TEST_P(Graphs, MemoryGivesTheEagerResult) {
  expect_eager_results("trpo", "CartPole-v1",
                       {"algo={cg_iterations: 1, line_search_trials: 1}", "sampler.envs=32",
                        "policy.recurrent=4", "value_function.epochs=1"});
}

TEST_P(Graphs, ModulesGiveTheEagerResult) {
  expect_eager_results_of_modules([](const Tensor& input) { return input.tanh(); });
}

TEST_P(Graphs, AModuleThatCannotBeCapturedRunsEagerlyAndSaysSo) {
  expect_eager_results_of_modules([](const Tensor& input) {
    return input.isfinite().all().item<bool>() ? input.tanh() : input;
  });
  warnings_ = HasSubstr("no CUDA graph is used for the policy's step, because it reads values");
}

TEST_P(Graphs, AReplayRunsNoCode) {
  int calls = 0;
  EXPECT_EQ(fourth_result([&](const Tensor& input) { return ++calls, input * 2; }), 8);
  EXPECT_EQ(calls, 3) << "for the first result, the capture, and the comparison";
}

TEST_P(Graphs, AFrozenNumberIsFound) {
  double factor = 0;
  EXPECT_EQ(fourth_result([&](const Tensor& input) { return input * ++factor; }), 4 * 5);
  warnings_ = HasSubstr("no CUDA graph is used for this, because a replay gave another result");
}

TEST_P(Graphs, CodeThatWaitsForTheDeviceRunsEagerly) {
  EXPECT_EQ(fourth_result([](const Tensor& input) { return input * input.item<double>(); }), 16);
  warnings_ = HasSubstr("because it reads values from the device");
}

// It keeps only graphs, whose memory is reserved but not allocated.
class GraphHoarder : public Trpo {
 public:
  GraphHoarder(const Options& options, const Agent& agent)
      : Trpo(options, agent), context_(agent.context) {}

  Metrics update(const Batch& batch) override {
    context_.captures->may_capture = true;
    kept_.emplace_back(context_, "this")({}, {}, [&](const States&, const Tensors&) {
      at::zeros({1 << 20}, context_.device);
      return Tensors();
    });
    return Trpo::update(batch);
  }

 private:
  const Context& context_;
  std::list<Replay> kept_;
};

TEST_P(Graphs, ThoseThatPileUpStopTheRun) {
  Registry registry;
  registry.add_algorithm<GraphHoarder>("hoarder");
  Trainer trainer(config("hoarder", "Pendulum-v1", true, {"algo.cg_iterations=2"}, registry));
  EXPECT_THAT(message_of<MemoryError>([&] { run_epochs(trainer, 20); }),
              HasSubstr("reserved memory on " + device().str() + " rose 4 times"));
}

TEST_P(Graphs, AllocatedAndReservedBytesAreConstant) {
  const int epochs = GetParam() == "cuda" ? 1000 : 12;
  Trainer trainer(Config::preset("trpo", "InvertedDoublePendulum-v5",
                                 {"device=" + GetParam(), "cuda_graphs=true", "total_steps=2048000",
                                  "evaluation.every=0", "value_function.epochs=1"}));
  run_epochs(trainer, MemoryGuard::kWarmUpEpochs);
  const MemoryProbe probe(device());
  const MemoryReading baseline = probe.read();
  const int64_t reserved = probe.reserved_bytes();
  while (trainer.epoch() < epochs) {
    ASSERT_EQ(trainer.run_epoch()["memory_reserved"], reserved) << "in epoch " << trainer.epoch();
    ASSERT_EQ(probe.read(), baseline) << "in epoch " << trainer.epoch();
  }
  std::cout << "reading on " << device() << ": " << baseline.allocated_bytes << " allocated and "
            << reserved << " reserved, for " << epochs << " epochs\n";
}

class Keeper : public Trpo {
 public:
  using Trpo::Trpo;

  Metrics update(const Batch& batch) override {
    kept_.push_back(batch.rewards.sum());
    return Trpo::update(batch);
  }

 private:
  Tensors kept_;
};

TEST_P(Graphs, APlantedLeakStillStopsEpochThree) {
  Registry registry;
  registry.add_algorithm<Keeper>("keeper");
  Trainer trainer(
      config("keeper", "InvertedDoublePendulum-v5", true, {"algo.cg_iterations=2"}, registry));
  EXPECT_THAT(message_of<MemoryError>([&] { run_epochs(trainer, 20); }),
              HasSubstr("memory grew in epoch 3 on " + device().str()));
}

}  // namespace
}  // namespace keel
