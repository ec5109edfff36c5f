#include <set>

#include <keel/core/text.h>
#include <keel/experiments/settings/difference.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

std::string value_in(const Config& config, const char* key) {
  return config.resolved().find(key)->describe();
}

TEST(Config, AFileAndACommandStartFromTheSameValues) {
  TemporaryFolder folder;
  const Registry registry;
  for (const auto& algorithm : registry.algorithms()) {
    for (const auto& task : registry.tasks()) {
      const auto file =
          folder.write("task.yaml", concat("algo: {name: ", algorithm.name,
                                           "}\npolicy:\nenv: {name: ", lowercase(task.name), '}'));
      EXPECT_EQ(to_yaml(Config::load(file).resolved()),
                to_yaml(Config::preset(algorithm.name, task.name).resolved()));
    }
  }
}

TEST(Config, EachSourceOutranksThoseBeforeIt) {
  ConfigSources sources{.file = parse_overrides({"algo.name=trpo", "env.name=Pendulum-v1"})};
  EXPECT_EQ(value_in(Config(sources), "algo.max_kl"), "0.02");
  EXPECT_EQ(value_in(Config(sources), "algo.discount"), "0.9");
  int rank = 0;
  for (Setting* const layer :
       {&sources.inherited, &sources.stored, &sources.file, &sources.overrides}) {
    layer->set("algo.discount", Setting::of(concat("0.", ++rank)));
    EXPECT_EQ(value_in(Config(sources), "algo.discount"), concat("0.", rank));
  }
}

TEST(Config, SchedulesFollowTheRunsLengthUnlessGiven) {
  const auto halfway = [](const std::string& total, const std::string& length) {
    const Config::Overrides overrides = {
        "total_steps=" + total, "sampler={envs: 2, batch_steps: 64}", "evaluation.every=0",
        "policy={initial_log_std: 0, final_log_std: -2, log_std_steps: " + length + '}'};
    Trainer trainer(Config::preset("trpo", "Pendulum-v1", overrides));
    run_epochs(trainer, 2);
    return trainer.run_epoch()["entropy"] - 1.41894;
  };
  EXPECT_NEAR(halfway("256", "100%"), -1, 1e-4);
  EXPECT_NEAR(halfway("1280", "100%"), -0.2, 1e-4);
  EXPECT_NEAR(halfway("1280", "40 %"), -0.5, 1e-4);
  EXPECT_NEAR(halfway("1280", "256"), -1, 1e-4);
  for (const char* const algorithm : {"trpo", "npg", "vpg", "ppo", "cpo", "trpo_lagrangian"}) {
    for (const char* const task : {"Hopper-v5", "InvertedDoublePendulum-v5"})
      EXPECT_EQ(value_in(Config::preset(algorithm, task), "algo.decay_steps"), "100%");
  }
}

TEST(Config, TheSamplerFollowsTheDiscountAndTheNumberOfEnvironments) {
  const auto sampler = [](const std::string& change) {
    return Config::preset("trpo", "Ant-v5", {change}).run().sampler;
  };
  EXPECT_EQ(sampler("algo.discount=0.9").reward_discount, 0.9);
  EXPECT_EQ(sampler("sampler.reward_discount=0.5").reward_discount, 0.5);
  EXPECT_EQ(sampler("sampler.envs=4096").batch_steps, 4096 * 32);
  EXPECT_EQ(sampler("sampler.envs=12").batch_steps, 2052);
  EXPECT_EQ(sampler("sampler={envs: 64, batch_steps: 64}").batch_steps, 64);
}

TEST(Config, ALimitOnWholeEpisodesIsRefusedWhereTrainingSeesOnlyTheirStart) {
  EXPECT_THAT(message_of([] { Config::preset("cpo", "Hopper-v5", {"sampler.episode_steps=200"}); }),
              HasSubstr("whole episodes"));
  EXPECT_NO_THROW(Config::preset("cpo", "Hopper-v5", {"sampler.episode_steps=1000"}));
}

TEST(Differences, CoverTheKeysOfBothSidesWithTheirRoles) {
  Setting first =
      Config::preset("cpo", "Hopper-v5", {"algo.limits.new=1", "threads=3", "policy.hidden=[4]"})
          .resolved();
  first.erase("algo.limits.speed");
  std::vector<std::pair<std::string, Role>> found;
  for (const Difference& change : differences(first, Config::preset("cpo", "Hopper-v5").resolved()))
    found.emplace_back(change.describe("it"), change.role);
  using testing::Pair;
  EXPECT_THAT(found,
              ElementsAre(Pair("threads is 3, but it has auto", Role::kOperation),
                          Pair("policy.hidden is [4], but it has [64, 64]", Role::kPolicy),
                          Pair("algo.limits.new is 1, but it has none", Role::kTraining),
                          Pair("algo.limits.speed is absent, but it has 25", Role::kTraining)));
}

TEST(Config, APresetsNoiseScheduleYieldsToAStateDependentStd) {
  const auto steps = [](const Config::Overrides& overrides) {
    const Config config = Config::preset("cpo", "Ant-v5", overrides);
    return config.resolved().find("policy.log_std_steps")->text;
  };
  EXPECT_NE(steps({"policy.initial_log_std=0"}), "0");
  EXPECT_EQ(steps({"policy.state_dependent_std=Yes"}), "0");
  EXPECT_EQ(steps({"policy.state_dependent_std=false"}), steps({}));
}

TEST(Config, EveryAlgorithmHasAWorkingPresetOnEveryTask) {
  const std::set<std::string> constrained{"cpo", "trpo_lagrangian"};
  const std::set<std::string> with_costs{"Hopper-v5",  "HalfCheetah-v5", "Walker2d-v5",
                                         "Swimmer-v5", "Ant-v5",         "Humanoid-v5"};
  const Registry registry;
  for (const auto& algorithm : registry.algorithms()) {
    for (const auto& task : registry.tasks()) {
      if (task.name == "robot") continue;
      const Config full = Config::preset(algorithm.name, task.name);
      EXPECT_EQ(to_yaml(Config({.file = parse_yaml(to_yaml(full.resolved()), "")}).resolved()),
                to_yaml(full.resolved()));
      const Config small =
          Config::preset(algorithm.name, task.name, {"sampler={envs: 2, batch_steps: 32}"});
      if (constrained.contains(algorithm.name) && !with_costs.contains(task.name)) {
        EXPECT_THAT(message_of([&] { const Trainer refused(small); }),
                    HasSubstr("the task has no costs"));
        continue;
      }
      Trainer trainer(small);
      EXPECT_EQ(trainer.run_epoch()["refused"], 0) << algorithm.name << " on " << task.name;
    }
  }
}

}  // namespace
}  // namespace keel
