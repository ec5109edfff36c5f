#include <atomic>

#include <keel/algos/trpo.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/experiments/stored_policy.h>
#include <keel/experiments/training_run.h>

#include "support/source_path.h"
#include "support/tensor_fixtures.h"

namespace keel {
namespace {

const std::vector<std::string> kLearned = {"policy", "value_function", "algo",
                                           "sampler/observation_normalizer",
                                           "sampler/reward_normalizer"};

TEST(Trainer, ThreadsEvaluationAndSavingChangeNoBit) {
  for (const std::string algorithm : {"trpo", "ppo"}) {
    const auto outcome = [&](const std::string& threads, const std::string& every) {
      Trainer trainer(Config::preset(algorithm, "Hopper-v5",
                                     {"threads=" + threads, "evaluation.every=" + every,
                                      "sampler.batch_steps=1024", "value_function.minibatch=512"}));
      for (int epoch = 0; epoch < 3; ++epoch) {
        trainer.run_epoch();
        if (every == "1") static_cast<void>(trainer.state());
      }
      return state_under(trainer, {"policy", "value_function", "algo", "sampler"});
    };
    const Arrays alone = outcome("1", "0");
    EXPECT_TRUE(outcome("2", "1") == alone);
    EXPECT_TRUE(outcome("5", "2") == alone);
  }
}

TEST(Trainer, ThreadsChangeNoBitOfShardedAutogradProducts) {
  const auto outcome = [](const std::string& threads) {
    Trainer trainer(Config::preset("trpo", "HalfCheetah-v5",
                                   {"threads=" + threads, "sampler.batch_steps=3080",
                                    "algo.fisher=autograd", "value_function.epochs=1"}));
    for (int epoch = 0; epoch < 2; ++epoch) trainer.run_epoch();
    return state_under(trainer, {"policy"});
  };
  EXPECT_TRUE(outcome("3") == outcome("1"));
}

TEST(Trainer, ResumingMidEpisodeAndInContactIsExact) {
  const TemporaryFolder folder;
  for (const auto& [algorithm, task] :
       {std::pair{"trpo", "Ant-v5"}, {"ppo", "Humanoid-v5"}, {"vpg", "CartPole-v1"}}) {
    const Config config = Config::preset(algorithm, task, {"sampler={envs: 2, batch_steps: 64}"});
    Arrays unbroken;
    {
      Trainer trainer(config);
      run_epochs(trainer, 2);
      trainer.save(folder / "two.safetensors");
      run_epochs(trainer, 2);
      unbroken = trainer.state();
    }
    Trainer resumed(config);
    resumed.load(folder / "two.safetensors");
    run_epochs(resumed, 2);
    EXPECT_TRUE(resumed.state() == unbroken) << task;
  }
}

TEST(Trainer, WeightsOfAnotherWidthAreRefusedAndChangeNothing) {
  const Arrays narrow =
      Trainer(Config::preset("trpo", "Pendulum-v1", {"policy.hidden=[32,32]"})).state();
  Trainer wide(Config::preset("trpo", "Pendulum-v1", {"policy.hidden=[64,64]"}));
  const Arrays before = wide.state();
  EXPECT_THAT(message_of([&] { wide.restore(narrow); }),
              AllOf(HasSubstr("[3, 32]"), HasSubstr("[3, 64]")));
  EXPECT_TRUE(wide.state() == before);
}

TEST(Trainer, LoadsWeightsOnlyWhereTheyMeanTheSame) {
  const TemporaryFolder folder;
  const auto load_under = [&](const std::string& change) {
    Trainer trainer(Config::preset("ppo", "Walker2d-v5", {change}));
    return message_of([&] { trainer.load(folder / "walker.safetensors"); });
  };
  Trainer(Config::preset("ppo", "Walker2d-v5")).save(folder / "walker.safetensors");
  for (const std::string change :
       {"sampler.normalize_observations=false", "sampler.normalize_rewards=false",
        "policy.activation=relu", "value_function.activation=relu", "env.name=HalfCheetah-v5"}) {
    EXPECT_THAT(load_under(change), HasSubstr(replace_all(change, "=", " is ") + ", but "));
  }
  for (const char* change : {"algo.clip=0.1", "env.healthy_reward=2", "policy.initial_log_std=0"}) {
    EXPECT_EQ(load_under(change), "nothing was thrown");
  }
}

TEST(Trainer, OpensWhatWasSavedUnderOtherDefaults) {
  const std::filesystem::path run = source_path("tests/fixtures/format-1-trpo");
  const std::filesystem::path file = run / "checkpoints/epoch-000003.safetensors";
  Trainer exact(Config::load(run / "config.yaml"));
  exact.load(file);
  Trainer opened = Trainer::open(file, {"total_steps=1e6"});
  EXPECT_TRUE(opened.state() == exact.state());
  EXPECT_THAT(message_of([&] { Trainer::open(file, {"algo.max_kl=1"}); }),
              HasSubstr("algo.max_kl is 1, but"));

  Trainer other(Config::preset("trpo", "InvertedDoublePendulum-v5"));
  const Arrays before = other.state();
  EXPECT_THAT(message_of([&] { other.load(file); }), HasSubstr("Trainer::open"));
  EXPECT_TRUE(other.state() == before);

  const TemporaryFolder folder;
  copy(run, folder / "run", std::filesystem::copy_options::recursive);
  const TrainingRun resumed(other, folder / "run", {.resume = true, .quiet = true});
  EXPECT_TRUE(other.state() == exact.state());
}

TEST(Trainer, StoredWeightsKeepTheirShapesAndNoiseUnlessAnotherIsAskedFor) {
  const TemporaryFolder folder;
  const Config::Overrides settings = {
      "policy={hidden: [8], initial_log_std: -1, final_log_std: -3}", "sampler.batch_steps=64",
      "total_steps=128", "evaluation.every=0"};
  {
    Trainer first(Config::preset("trpo", "HalfCheetah-v5", settings));
    run_epochs(first, 2);
    first.save(folder / "quiet.safetensors");
  }
  const auto log_stds = [&](const Config::Overrides& overrides) {
    Trainer trainer(Config::preset("trpo", "HalfCheetah-v5", overrides));
    trainer.initialize_from(folder / "quiet.safetensors");
    return std::vector{trainer.run_epoch()["entropy"] / 6 - 1.41894,
                       trainer.run_epoch()["entropy"] / 6 - 1.41894};
  };
  EXPECT_THAT(log_stds(settings), testing::Each(testing::DoubleNear(-3, 0.01)));
  EXPECT_THAT(log_stds({}), testing::Each(testing::DoubleNear(-3, 0.01)));
  EXPECT_THAT(log_stds({"policy.initial_log_std=0"}), testing::Each(testing::DoubleNear(0, 0.01)));
}

// Its steps are drawn from LibTorch's generator, and it has no `visit`.
struct Jitter : Algorithm {
  explicit Jitter(const Agent& agent) : weights(agent.policy.parameters()) {}
  Metrics update(const Batch& /*batch*/) override {
    weights.add_(at::randn({3}).sum(), 0.01);
    return {};
  }
  Tensor weights;
};

TEST(Trainer, TheGeneratorIsSavedAndAPartThatSavesNothingIsNamed) {
  Registry registry;
  registry.add_algorithm<Jitter>("jitter");
  const TemporaryFolder folder;
  Trainer whole(Config::preset("jitter", "CartPole-v1",
                               {"sampler.batch_steps=64", "memory.check=off"}, registry));
  run_epochs(whole, 2);
  whole.save(folder / "two.safetensors");
  std::vector<std::string> said;
  on_warning([&](const std::string& message) { said.push_back(message); });
  Trainer resumed = Trainer::open(folder / "two.safetensors", {}, registry);
  on_warning({});
  EXPECT_THAT(said, ElementsAre(HasSubstr("the algorithm has no `visit`")));
  run_epochs(whole, 2);
  run_epochs(resumed, 2);
  EXPECT_TRUE(resumed.state() == whole.state());
}

TEST(Trainer, OneBadNumberRefusesOneUpdate) {
  for (const bool in_reward : {true, false}) {
    std::atomic<bool> armed = false;
    Trainer trainer(scripted_config("ppo", [&](double& count, double action) {
      if (std::isnan(count)) return Step{.terminated = true};
      const bool bad = count == 5 && armed.exchange(false);
      if (bad && !in_reward) count = kMissing;
      return Step{.reward = bad && in_reward ? kMissing : action};
    }));
    trainer.run_epoch();
    const Arrays before = state_under(trainer, kLearned);
    armed = true;
    EXPECT_EQ(trainer.run_epoch()["refused"], 1);
    EXPECT_THAT(trainer.refusal(),
                HasSubstr(in_reward ? "a reward is NaN" : "an observation is NaN"));
    EXPECT_TRUE(state_under(trainer, kLearned) == before);
    EXPECT_EQ(trainer.run_epoch()["refused"], 0);
  }
}

// Predicts 0 until its third fit, and infinity from then on.
struct Exploding : ZeroBaseline {
  using ZeroBaseline::ZeroBaseline;
  [[nodiscard]] Tensor predict(const States& states) const override {
    return at::full_like(states.times, fits < 3 ? 0 : kInfinity);
  }
  void fit(const States& /*states*/, const Tensor& /*returns*/, int64_t /*steps*/) override {
    ++fits;
  }
  int fits = 0;
};

TEST(Trainer, ARuinedCriticEndsTheEpochThatRuinedIt) {
  Registry registry;
  registry.add_value_function<Exploding>("exploding");
  Trainer trainer(
      Config::preset("trpo", "CartPole-v1", {"value_function.type=exploding"}, registry));
  run_epochs(trainer, 2);
  EXPECT_THAT(message_of<Error>([&] { trainer.run_epoch(); }),
              HasSubstr("value function's predictions"));
}

TEST(Trainer, BlowingUpNeverPays) {
  // Every step costs, and a positive action would end the costs.
  const auto script = [](double&, double action) {
    return Step{.reward = -1, .diverged = action > 0.5};
  };
  for (const char* algorithm : {"trpo", "ppo"}) {
    Trainer trainer(scripted_config(algorithm, script, {"sampler.batch_steps=512"}));
    const double at_first = trainer.run_epoch()["divergences"];
    run_epochs(trainer, 20);
    EXPECT_LT(trainer.run_epoch()["divergences"], at_first / 2) << algorithm;
  }
}

// Two choices whose logits are linear in the observation, after `transform` of the weights.
struct Transformed : Policy {
  static inline std::function<Tensor(const Tensor&)> transform;
  explicit Transformed(const Context& context) : Policy(context) {
    set_parameters(at::zeros({10}));
  }
  [[nodiscard]] Distribution forward(const Tensor& parameters,
                                     const Tensor& observations) const override {
    const Tensor rows = transform(parameters).view({5, 2});
    return Distribution::categorical(rows[4] + observations.mm(rows.slice(0, 0, 4)));
  }

  static Config config(const std::string& algorithm) {
    Registry registry;
    registry.add_policy<Transformed>("transformed");
    return Config::preset(algorithm, "CartPole-v1",
                          {"policy.type=transformed", "algo.entropy_bonus=0.01"}, registry);
  }
};

TEST(Trainer, ANanGradientIsRefusedWithItsCause) {
  Transformed::transform = [](const Tensor& weights) { return weights.square().sqrt(); };
  for (const char* algorithm : {"trpo", "npg", "vpg", "ppo"}) {
    Trainer trainer(Transformed::config(algorithm));
    EXPECT_THAT(message_of<Error>([&] { run_epochs(trainer, 3); }),
                HasSubstr("the policy's gradient is NaN"));
    EXPECT_FALSE(trainer.policy().parameters().any().item<bool>());
  }
}

TEST(Trainer, RefusalsInARowEndTheRun) {
  Trainer trainer(scripted_config("trpo", [](double&, double) { return Step{kInfinity}; }));
  EXPECT_THAT(message_of<Error>([&] { run_epochs(trainer, 9); }),
              HasSubstr("3 updates in a row were refused"));
}

struct Reporter : Algorithm {
  static inline std::string name;
  explicit Reporter(const Agent& /*agent*/) {}
  Metrics update(const Batch& /*batch*/) override { return {{name, 7}}; }
};

TEST(Trainer, AnAlgorithmsMetricReplacesNoneOfKeelsAndIsNotLost) {
  Registry registry;
  registry.add_algorithm<Reporter>("reporter");
  const auto report = [&](const std::string& name) {
    Reporter::name = name;
    return Trainer(Config::preset("reporter", "CartPole-v1", {}, registry)).run_epoch();
  };
  Metrics all = report("mine");
  EXPECT_EQ(all["mine"], 7);
  for (const auto& [name, value] : all.merge({{"seconds", 0}})) {
    if (name == "mine") continue;
    EXPECT_THAT(message_of<Error>([&] { report(name); }), HasSubstr("named " + name));
  }
}

// Sees the batch as an algorithm does, before any change.
class Inspector : public Trpo {
 public:
  Inspector(const Options& options, const Agent& agent) : Trpo(options, agent), agent_(agent) {}

  Metrics update(const Batch& batch) override {
    const Samples samples = estimate_advantages(batch, agent_);
    const Trial unchanged = Surrogate(agent_, samples)(agent_.policy.parameters());
    // With next to no noise, the stored actions are the means that the actor saw.
    const Tensor means =
        agent_.policy.evaluate(agent_.policy.parameters(), samples.states).location();
    agent_.policy.parameters().slice(0, 0, -1).mul_(1.5);
    return {{"kl", unchanged.kl},
            {"improvement", unchanged.improvement},
            {"deviations", ((samples.actions - means).abs().max() / std::exp(-10)).item<double>()}};
  }

 private:
  Agent agent_;
};

TEST(Trainer, DriftingObservationsLeaveTheBatchOnPolicy) {
  Scripted::script = {};
  Registry registry;
  registry.add_environment<Scripted>("scripted", "", 100000);
  registry.add_algorithm<Inspector>("inspector");
  Trainer trainer(
      Config::preset("inspector", "scripted", {"policy.initial_log_std=-10"}, registry));
  for (int epoch = 0; epoch < 5; ++epoch) {
    const Metrics metrics = trainer.run_epoch();
    EXPECT_EQ(metrics["kl"], 0);
    EXPECT_EQ(metrics["improvement"], 0);
    EXPECT_LT(metrics["deviations"], 5);
  }
}

TEST(Trainer, TakesTheRanksThatItIsHanded) {
  Trainer trainer(Config::preset("trpo", "CartPole-v1"), join_ranks());
  EXPECT_EQ(trainer.run_epoch()["refused"], 0);
}

TEST(StoredPolicy, PutsOnlyThePolicyOnTheDevice) {
  const TemporaryFolder folder;
  Trainer(Config::preset("ppo", "Pendulum-v1")).save(folder / "policy.safetensors");
  const MemoryProbe probe(open_device("simulated"));
  const int64_t before = probe.read().requested_bytes;
  const auto policy = StoredPolicy::open(folder / "policy.safetensors", {"device=simulated"}, {});
  constexpr int64_t kBounds = 2;
  EXPECT_EQ(probe.read().requested_bytes - before, 4 * (4 * 64 + 65 * 64 + 65 + 1 + kBounds));
}

TEST(Registry, RefusesANameTwice) {
  EXPECT_THAT(message_of([] { Registry().add_algorithm<Trpo>("TRPO"); }),
              HasSubstr("already a trpo"));
}

TEST(Trainer, AnInfiniteReturnIsNoSuccess) {
  Trainer trainer(scripted_config("trpo", [](double&, double) { return Step{1e308}; },
                                  {"evaluation.every=1", "total_steps=128"}));
  trainer.run_epoch();
  EXPECT_FALSE(trainer.finished());
  EXPECT_THAT(message_of<Error>([&] { trainer.run_epoch(); }),
              HasSubstr("every update was refused"));
}

}  // namespace
}  // namespace keel
