// Training with memory, from the collector to the checkpoint.
#include <torch/nn/modules/linear.h>
#include <torch/nn/modules/rnn.h>

#include <keel/core/text.h>
#include <keel/experiments/assembly.h>
#include <keel/memory/probe.h>
#include <keel/policies/module_policy.h>
#include <keel/value_functions/module_value_function.h>

#include "support/devices.h"
#include "support/recall.h"

namespace keel {
namespace {

struct Cell : torch::nn::Module {
  Cell(int64_t inputs, int64_t outputs)
      : cell(register_module("cell", torch::nn::RNNCell(inputs, state_size))),
        head(register_module("head", torch::nn::Linear(state_size, outputs))) {}

  std::pair<Tensor, Tensor> forward(const Tensor& inputs, const Tensor& state) {
    const Tensor next = cell(inputs, state);
    return {head(next), next};
  }

  int64_t state_size = 6;
  torch::nn::RNNCell cell;
  torch::nn::Linear head;
};

class Recurrent : public DeviceTest {
 protected:
  static Config config(const std::string& algorithm, const std::string& task,
                       Config::Overrides overrides = {}, Registry registry = Recall::registry()) {
    const auto cell = [](int64_t inputs, int64_t outputs) {
      return std::make_shared<Cell>(inputs, outputs);
    };
    registry.add_policy("cell", "", module_policy(cell));
    registry.add_value_function("cell", "", module_value_function(cell));
    overrides.insert(overrides.begin(),
                     {"device=" + GetParam(), "policy.recurrent=6", "evaluation.episodes=2",
                      "sampler={envs: 4, batch_steps: 32}", "value_function.epochs=1"});
    if (algorithm == "cpo" || algorithm == "trpo_lagrangian")
      overrides.emplace_back("algo.limits.first=1");
    overrides.emplace_back(algorithm == "ppo"   ? "algo={epochs: 1, minibatch: 16}"
                           : algorithm == "vpg" ? "algo.learning_rate=0.01"
                                                : "algo.cg_iterations=2");
    overrides.emplace_back("value_function.minibatch=32");
    return Config::preset(algorithm, task, overrides, registry);
  }

  void expect_constant_and_resumable(const Config& config) {
    Arrays middle;
    Arrays end;
    {
      Trainer trainer(config);
      run_epochs(trainer, MemoryGuard::kWarmUpEpochs);
      const MemoryProbe probe(device());
      const MemoryReading baseline = probe.read();
      middle = trainer.state();
      for (int epoch = 0; epoch < 3; ++epoch) {
        EXPECT_EQ(trainer.run_epoch()["refused"], 0);
        EXPECT_EQ(probe.read(), baseline);
      }
      end = trainer.state();
    }
    EXPECT_TRUE(end.contains("sampler/env3/memory") && end.contains("value_function/env3/memory"));
    if (GetParam() == "cuda") return;  // Its last bits may differ.
    Trainer resumed(config);
    resumed.restore(middle);
    run_epochs(resumed, 3);
    EXPECT_TRUE(resumed.state() == end);
  }
};
KEEL_ON_EVERY_DEVICE(Recurrent);

TEST_P(Recurrent, EveryAlgorithmHasConstantMemoryAndResumesExactly) {
  for (const char* name : {"trpo", "vpg", "npg", "ppo", "cpo", "trpo_lagrangian"}) {
    SCOPED_TRACE(name);
    expect_constant_and_resumable(config(name, "recall"));
  }
  expect_constant_and_resumable(config("trpo", "pictures", {"algo.fisher=autograd"}));
  expect_constant_and_resumable(config("trpo", "pictures", {"algo.fisher=closed_form"}));
}

TEST_P(Recurrent, SoDoModules) {
  expect_constant_and_resumable(
      config("trpo", "recall", {"policy.type=cell", "value_function={type: cell, recurrent: 6}"}));
  EXPECT_THAT(
      message_of([] { Trainer(config("trpo", "recall", {"policy={type: cell, recurrent: 0}"})); }),
      HasSubstr("policy.recurrent is 0, but the policy's module has a state_size of 6"));
}

TEST_P(Recurrent, AnyThreadCountGivesTheSameBits) {
  if (!device().is_cpu()) GTEST_SKIP() << "threads do not share an accelerator's update";
  for (const char* method : {"autograd", "closed_form"}) {
    const auto state = [&](int threads) {
      Trainer trainer(config("trpo", "recall",
                             {"sampler={envs: 257, batch_steps: 1028}", concat("threads=", threads),
                              concat("algo.fisher=", method)}));
      run_epochs(trainer, 2);
      return trainer.state();
    };
    EXPECT_TRUE(state(1) == state(3)) << method;
  }
}

TEST_P(Recurrent, PeakMemoryDoesNotDependOnTheEpisodesLengths) {
  const auto peak = [&](int64_t length) {
    Registry registry;
    registry.add_task("recall", "", Recall::task(false, 1'000'000, length));
    Trainer trainer(config("trpo", "recall", {"evaluation.every=0", "threads=1"}, registry));
    run_epochs(trainer, 3);
    const Metrics last = trainer.run_epoch();
    return last["memory_peak"] - last["memory_allocated"];
  };
  if (GetParam() != "cuda") {  // Its peak is that of the whole process.
    EXPECT_NEAR(peak(2) / peak(1'000'000), 1, 0.02);
  }
}

// With the weights left alone, one long batch must give the values that many short ones do.
TEST_P(Recurrent, BothStatesCarryOverAndResetAndTimeLimitsBootstrapFromThem) {
  const GuestScope guest;
  const auto collect = [&](int64_t steps, int64_t limit = 11) {
    Registry registry;
    registry.add_task("recall", "", Recall::task(false, limit));
    TrainingAssembly parts(
        config("trpo", "recall",
               {concat("sampler={envs: 1, stagger_episodes: false, normalize_observations: false, "
                       "batch_steps: ",
                       steps, '}')},
               registry),
        nullptr);
    const ValueFunction& critic = parts.critics.front().function();
    std::vector<Tensor> results;
    for (int64_t done = 0; done < 60; done += steps) {
      parts.collect();
      const States& states = parts.batch.states;
      const Tensor after = parts.policy->decide(parts.policy->parameters(), states).memory.cpu();
      const Tensor goes_on = (states.times.cpu().slice(0, 1) > 0).unsqueeze(1);
      EXPECT_TRUE(
          states.memory.cpu().slice(0, 1).allclose(after.slice(0, 0, -1) * goes_on, 0, 1e-5));
      const Tensor next = critic.predict(parts.batch.next_states()).cpu();
      const Tensor endings = parts.batch.endings.cpu();
      if (bootstraps(parts.batch.host.endings.back())) {
        EXPECT_TRUE(critic.predict(parts.batch.bootstrap_states())
                        .cpu()
                        .allclose(next.masked_select((endings == 1) | (endings == 2)), 0, 1e-5));
      }
      results.push_back(
          at::cat({at::stack({critic.predict(states).cpu(), next, endings}, 1), after}, 1));
    }
    return at::cat(results);
  };
  const Tensor whole = collect(60);
  const Tensor short_ones = collect(4);
  for (const int64_t column : {0, 1, 3})
    EXPECT_LT(relative_error(short_ones.select(1, column), whole.select(1, column)), 1e-5);

  // At a time limit, the value is the one that the next step would have had.
  ASSERT_EQ(whole.slice(0, 0, 2).select(1, 2).sum().item<double>(), 0);
  const Tensor limited = collect(60, 2);
  ASSERT_EQ(limited[1][2].item<double>(), static_cast<double>(Ending::kTimeLimit));
  EXPECT_NEAR(limited[1][1].item<double>(), whole[2][0].item<double>(), 1e-5);
}

}  // namespace
}  // namespace keel
