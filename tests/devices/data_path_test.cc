// Keel's guarantees, with channels, a second critic, a batched simulator and users' modules.
#include <torch/nn/modules/activation.h>
#include <torch/nn/modules/batchnorm.h>
#include <torch/nn/modules/container/sequential.h>
#include <torch/nn/modules/dropout.h>
#include <torch/nn/modules/linear.h>

#include <keel/memory/gtest.h>
#include <keel/policies/module_policy.h>
#include <keel/value_functions/module_value_function.h>

#include "support/devices.h"
#include "support/two_critics.h"

namespace keel {
namespace {

namespace nn = torch::nn;

nn::Sequential small_network(int64_t inputs, int64_t outputs) {
  return nn::Sequential(nn::Linear(inputs, 8), nn::Tanh(), nn::Linear(8, outputs));
}

class DataPath : public DeviceTest {
 protected:
  static Config config(Config::Overrides overrides, const ModuleMaker& network = small_network) {
    Registry registry;
    add_walkers(registry);
    registry.add_policy("module", "", module_policy(network));
    registry.add_value_function("module", "", module_value_function(network));
    overrides.insert(overrides.begin(),
                     {"device=" + GetParam(), "sampler={envs: 4, batch_steps: 256}",
                      "value_function.epochs=1", "evaluation={every: 2, episodes: 3}"});
    return Config::preset("two_critics", "walker", overrides, registry);
  }

  // The guard asserts constant memory throughout.
  static Arrays state_after(int epochs, const Config& config, const Arrays& start = {}) {
    Trainer trainer(config);
    if (!start.empty()) trainer.restore(start);
    run_epochs(trainer, epochs);
    EXPECT_EQ(trainer.guard().constant_epochs(), epochs - MemoryGuard::kWarmUpEpochs);
    return trainer.state();
  }

  static void expect_guarantees(Config::Overrides overrides) {
    overrides.emplace_back("threads=1");
    const Arrays whole = state_after(7, config(overrides));
    overrides.back() = "threads=3";
    EXPECT_EQ(state_after(4, config(overrides), state_after(3, config(overrides))), whole);
    EXPECT_NE(whole, state_after(6, config(overrides)));
  }
};
KEEL_ON_EVERY_DEVICE(DataPath);

TEST_P(DataPath, ConstantMemoryAnyThreadsAndExactResume) {
  for (const std::string task : {"walker", "same_step", "next_step"})
    expect_guarantees({"env.name=" + task});
}

TEST_P(DataPath, TheSameHoldsForModules) {
  expect_guarantees({"policy.type=module", "value_function.type=module"});
}

TEST_P(DataPath, TheSameHoldsWithMasksAndImages) {
  for (const std::string fisher : {"autograd", "closed_form"})
    expect_guarantees(
        {"env.name=doors", "algo={name: trpo, cg_iterations: 3}", "algo.fisher=" + fisher});
  expect_guarantees(
      {"env.name=batched_doors", "algo={name: ppo, epochs: 1}", "policy.type=module"});
}

TEST_P(DataPath, TheSameHoldsUnderConstraints) {
  for (const std::string algorithm : {"cpo", "trpo_lagrangian"}) {
    for (const std::string fisher : {"autograd", "closed_form"}) {
      expect_guarantees({"algo.name=" + algorithm, "algo.fisher=" + fisher, "algo.cg_iterations=4",
                         "algo.limits={effort: 3, far: 3}"});
    }
  }
}

TEST_P(DataPath, BothCollectorsTrainTheSameWeights) {
  const auto weights = [](const std::string& task) {
    Trainer trainer(config({"env.name=" + task}));
    run_epochs(trainer, 4);
    return state_under(trainer, {"policy/", "value_function/", "critics/"});
  };
  EXPECT_EQ(weights("same_step"), weights("walker"));
}

TEST_P(DataPath, ASecondCriticHasItsOwnWeightsAndSeesTheCriticsObservation) {
  Trainer trainer(config({}));
  const Arrays state = trainer.state();
  EXPECT_THAT(state.at("policy/layer0/weight").shape, ElementsAre(1, 64));
  EXPECT_THAT(state.at("critics/effort/layer0/weight").shape, ElementsAre(2, 128));
  EXPECT_NE(state.at("critics/effort/layer0/weight"), state.at("value_function/layer0/weight"));
  const double before = trainer.evaluate(50, /*stochastic=*/true).channels["cost/effort"];
  run_epochs(trainer, 15);
  EXPECT_LT(trainer.evaluate(50, /*stochastic=*/true).channels["cost/effort"], 0.7 * before);
}

TEST_P(DataPath, AModulesFisherProductIsThatOfTheSameMlp) {
  const Bandit bandit(continuous_spaces(), {.network = {.hidden = {8}}}, 100, device());
  const auto policy = module_policy(small_network)(bandit.context);
  // A Linear's weight is [outputs, inputs], and an Mlp's is the transpose.
  const auto as_module = [](const Tensor& flat) {
    const auto parts = flat.split_with_sizes({40, 8, 24, 6});
    return at::cat({parts[0].view({5, 8}).t().flatten(), parts[1],
                    parts[2].view({8, 3}).t().flatten(), parts[3]});
  };
  policy->parameters().copy_(as_module(bandit.policy.parameters()));
  const Agent agent{*policy, bandit.agent.value_function, bandit.context};
  const Samples samples = bandit.samples();
  const Tensor gradient = Surrogate(bandit.agent, samples).gradient();
  EXPECT_LT(relative_error(Surrogate(agent, samples).gradient(), as_module(gradient)), 1e-5);
  EXPECT_LT(relative_error(FisherProduct(agent, samples)(as_module(gradient)),
                           as_module(FisherProduct(bandit.agent, samples)(gradient))),
            1e-5);
}

TEST_P(DataPath, AModuleThatIsNoFunctionOfItsWeightsIsRefused) {
  const nn::Sequential shared = small_network(1, 1);
  const std::vector<std::pair<ModuleMaker, std::string>> faults = {
      {[](int64_t in, int64_t out) {
         nn::Linear zeros(nn::LinearOptions(in, out).bias(false));
         zeros->weight.detach().zero_();
         return nn::Sequential(nn::Dropout(), zeros);
       },
       "dropout"},
      {[](int64_t in, int64_t out) {
         return nn::Sequential(nn::Linear(in, out), nn::BatchNorm1d(out));
       },
       "changes 1.running_mean in its forward pass"},
      {[](int64_t in, int64_t out) { return nn::Linear(in, out + 1); },
       "gives [16, 2] for 16 rows; it must give [16, 1]"},
      {[](int64_t, int64_t) { return nn::Tanh(); }, "has no parameters"},
      {[&](int64_t, int64_t) { return nn::Sequential(shared); }, "a new module"}};
  for (const auto& [network, fault] : faults) {
    EXPECT_THAT(message_of([&] { Trainer{config({"policy.type=module"}, network)}; }),
                HasSubstr(fault));
  }
}

TEST_P(DataPath, ModulesLearnCartPoleFromParts) {
  Trainer trainer({.policy = module_policy(small_network),
                   .value_function = module_value_function(small_network)},
                  {"env.name=CartPole-v1", "value_function.learning_rate=0.01",
                   "evaluation.every=0", "total_steps=45000", "device=" + GetParam()});
  while (!trainer.finished()) trainer.run_epoch();
  EXPECT_GT(trainer.evaluate(5).return_mean, 300);
}

}  // namespace
}  // namespace keel
