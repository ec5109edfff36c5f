#include <keel/algos/for_spaces.h>
#include <keel/algos/trpo.h>
#include <keel/experiments/settings/yaml.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

TEST(Adaptation, LambdaFollowsTheAutocorrelationUnlessItIsGiven) {
  EXPECT_DOUBLE_EQ(AdvantageOptions().lambda_for({.autocorrelation = 1}), 0.95);
  EXPECT_DOUBLE_EQ(AdvantageOptions().lambda_for({.autocorrelation = 0.8}), 0.88);
  EXPECT_DOUBLE_EQ(AdvantageOptions().lambda_for({.autocorrelation = 0}), 0.7);
  EXPECT_DOUBLE_EQ(AdvantageOptions{.lambda = 0.5}.lambda_for({.autocorrelation = 1}), 0.5);
}

TEST(Adaptation, TheTargetsLookALittleFurtherAheadUnlessALambdaIsGiven) {
  EXPECT_DOUBLE_EQ(AdvantageOptions().target_lambda_for({.autocorrelation = 0.8}), 0.95);
  EXPECT_DOUBLE_EQ(AdvantageOptions().target_lambda_for({.autocorrelation = 0}), 0.9);
  EXPECT_DOUBLE_EQ(AdvantageOptions{.lambda = 0.5}.target_lambda_for({}), 0.5);
  EXPECT_DOUBLE_EQ(AdvantageOptions{.value_target_lambda = 1}.target_lambda_for({}), 1);
}

TEST(Adaptation, TheNoiseStartsFromTheAutocorrelationOrAGivenLevelAndNeverRises) {
  // The mean log-std after the first and the last of 100 batches, from that `stored` one.
  const auto levels = [](std::optional<double> given, double autocorrelation,
                         std::optional<double> stored = {}) {
    Bandit bandit(continuous_spaces(), {.initial_log_std = given, .log_std_steps = 30'000});
    const Tensor noise =
        bandit.policy.parameters().slice(0, -3).fill_(stored.value_or(given.value_or(0)));
    std::vector<double> means;
    for (int64_t steps = 0; steps < 30'000; steps += 300) {
      bandit.policy.follow_schedule(
          {.rows = 300, .steps_before = steps, .autocorrelation = autocorrelation});
      means.push_back(noise.mean().item<double>());
    }
    return std::vector{means.front(), means.back()};
  };
  const auto near = [](double first, double last) {
    return ElementsAre(testing::DoubleNear(first, 0.02), testing::DoubleNear(last, 1e-5));
  };
  EXPECT_THAT(levels({}, 1), near(0, -1.2));
  EXPECT_THAT(levels({}, 0.5), near(-0.8, -2));
  EXPECT_THAT(levels(0.5, 0.5), near(0.5, -0.7));
  EXPECT_THAT(levels({}, 1, -3), near(-3, -3));
}

TEST(Adaptation, NoActionsNoiseIsGivenUpForTheOthers) {
  Bandit bandit(continuous_spaces(), {.log_std_steps = int64_t{1} << 40});
  const Tensor noise = bandit.policy.parameters().slice(0, -3).copy_(at::tensor({-3.F, -1.F, 1.F}));
  bandit.policy.follow_schedule({.rows = 300, .steps_before = 300});
  EXPECT_LT(relative_error(noise, at::tensor({-1.25F, -1.F, -0.75F})), 1e-6);
}

TEST(Adaptation, SaturationIsTheSameInAnyUnitsAndNeedsTwoBounds) {
  const Spaces spaces{Box::symmetric(5), Box{{10, -kInfinity, 0}, {30, kInfinity, kInfinity}}};
  const auto saturation = [&](bool scale_actions, float mean) {
    const Bandit bandit(spaces, {.scale_actions = scale_actions});
    return bandit.policy.saturation(Distribution::gaussian(at::full({1, 3}, mean), at::zeros({3})))
        .item<double>();
  };
  EXPECT_EQ(saturation(true, 0.9), 0);
  EXPECT_NEAR(saturation(true, -3), 4, 1e-5);
  EXPECT_EQ(saturation(false, 29), 0);
  EXPECT_NEAR(saturation(false, 50), 4, 1e-5);
}

TEST(Adaptation, WithNothingElseToLearnAMeanBeyondItsBoundsComesBack) {
  const Bandit bandit;
  bandit.policy.parameters().slice(0, -6, -3).fill_(3);
  Samples samples = bandit.samples();
  samples.advantages.zero_();
  const Surrogate surrogate(bandit.agent, samples);
  const Tensor gradient = surrogate.gradient();
  EXPECT_LT(gradient.slice(0, -6, -3).max().item<double>(), -0.1);
  const double slope = gradient.square().sum().item<double>();
  EXPECT_NEAR(surrogate(bandit.policy.parameters() + 1e-3 * gradient).improvement, 1e-3 * slope,
              1e-5 * slope);
}

TEST(Adaptation, DampingIsLowOnlyWhereConjugateGradientsStopsEarly) {
  const auto damping = [](const Spaces& spaces, std::optional<double> given = {}) {
    Trpo::Options options;
    options.cg.damping = given;
    return for_spaces(options, spaces).cg.damping_in_use();
  };
  const Spaces discrete = Spaces::discrete(Box::symmetric(5), 4);
  EXPECT_EQ(damping(continuous_spaces()), 0.01);
  EXPECT_EQ(damping(discrete), 0.1);
  EXPECT_EQ(damping(discrete, 0.01), 0.01);
}

TEST(Adaptation, ChoicesTakeShorterStepsUnlessTheLimitIsGiven) {
  const Spaces discrete = Spaces::discrete(Box::symmetric(5), 4);
  Trpo::Options options;
  EXPECT_EQ(options.kl_for({}, continuous_spaces()), 0.05);
  EXPECT_EQ(options.kl_for({}, discrete), 0.02);
  options.max_kl = 0.05;
  EXPECT_EQ(options.kl_for({.kl_share = 0.5}, discrete), 0.025);
}

TEST(Adaptation, ChoicesGetAnEntropyBonusOnlyWhileRewardsShowNothingBetter) {
  Trpo::Options options;
  options.decay.steps = 100;
  Bandit bandit(Spaces::discrete(Box::symmetric(5), 4));
  const auto bonus = [&](float first, float rest, Ending ending) {
    std::ranges::fill(bandit.batch.host.rewards, rest);
    bandit.batch.host.rewards[0] = first;
    std::ranges::fill(bandit.batch.host.endings, ending);
    return options.surrogate_for(bandit.batch, bandit.context).batch_bonus.item<float>();
  };
  EXPECT_FLOAT_EQ(bonus(0, 0, Ending::kTerminated), 0.2);
  EXPECT_FLOAT_EQ(bonus(-1, -1, Ending::kCut), 0.2);
  EXPECT_EQ(bonus(-1, -1, Ending::kTerminated), 0);
  EXPECT_EQ(bonus(-1, 0, Ending::kCut), 0);
  EXPECT_EQ(bonus(1, 1, Ending::kCut), 0);
  bandit.batch.steps_before = 100;
  EXPECT_FLOAT_EQ(bonus(0, 0, Ending::kCut), 0.2 * options.decay.floor);

  const Bandit continuous;
  EXPECT_FALSE(options.surrogate_for(continuous.batch, continuous.context).batch_bonus.defined());
}

TEST(Adaptation, WithNothingElseToLearnChoicesGrowLessCertainUnlessTheBonusIsGivenAsZero) {
  const auto gain = [](std::optional<double> given) {
    Bandit bandit(Spaces::discrete(Box::symmetric(5), 4));
    bandit.policy.parameters()[-1].fill_(3);
    std::ranges::fill(bandit.batch.host.rewards, 0);
    Trpo::Options options;
    options.surrogate.entropy_bonus = given;
    Trpo trpo(options, bandit.agent);
    const double before = trpo.update(bandit.batch)["entropy"];
    return trpo.update(bandit.batch)["entropy"] - before;
  };
  EXPECT_GT(gain({}), 0.1);
  EXPECT_EQ(gain(0), 0);
}

TEST(Adaptation, EnvironmentsSuitAGivenBatchAndPresetsCanBeTurnedOff) {
  const auto envs = [](const Config::Overrides& overrides) {
    return Config::preset("trpo", "Ant-v5", overrides).run().sampler.envs;
  };
  EXPECT_EQ(envs({}), 8);
  EXPECT_EQ(envs({"preset=false"}), 32);
  EXPECT_EQ(envs({"preset=false", "sampler.batch_steps=1024"}), 16);
  EXPECT_EQ(envs({"preset=false", "sampler.batch_steps=5000"}), 8);
}

TEST(Adaptation, AShortRunsCriticMakesMorePassesUnlessTheyAreGiven) {
  const auto passes = [](const Config::Overrides& overrides) {
    MlpValueFunction::Options options;
    OptionReader::read(parse_overrides(overrides), [&](OptionReader& reader) {
      int64_t steps = 0;
      reader.add("total_steps", steps, "");
      options.declare(reader);
    });
    return options.minibatches.epochs;
  };
  EXPECT_EQ(passes({"total_steps=300000"}), 10);
  EXPECT_EQ(passes({"total_steps=300001", "epochs=Auto"}), 4);
  EXPECT_EQ(passes({"total_steps=1", "epochs=2"}), 2);
  EXPECT_THAT(message_of([&] { passes({"epochs=0"}); }), HasSubstr("auto, or a whole number"));
}

TEST(Adaptation, AnEntropyBonusOrACostLimitLeavesTheNoiseToBeLearned) {
  const auto schedule = [](const std::string& algorithm, const std::string& option) {
    return Config::preset(algorithm, "Hopper-v5", {"preset=false", option})
        .resolved()
        .find("policy.log_std_steps")
        ->text;
  };
  EXPECT_EQ(schedule("trpo", "seed=1"), "100%");
  EXPECT_EQ(schedule("trpo", "algo.entropy_bonus=0.01"), "0");
  EXPECT_EQ(schedule("trpo", "policy.state_dependent_std=true"), "0");
  EXPECT_EQ(schedule("cpo", "seed=1"), "0");
}

TEST(Adaptation, AGivenFinalNoiseLevelIsScheduledUnlessTheLengthIsGivenAsZero) {
  for (const char* const algorithm : {"trpo", "ppo", "cpo", "trpo_lagrangian"}) {
    const auto schedule = [&](const std::string& preset, const std::string& option) {
      return Config::preset(algorithm, "Humanoid-v5", {preset, "policy.final_log_std=-2", option})
          .resolved()
          .find("policy.log_std_steps")
          ->text;
    };
    for (const char* const preset : {"preset=true", "preset=false"}) {
      EXPECT_EQ(schedule(preset, "seed=1"), "100%") << algorithm;
      EXPECT_EQ(schedule(preset, "policy.log_std_steps=0"), "0") << algorithm;
    }
  }
}

TEST(Adaptation, AUsersAlgorithmLearnsItsNoiseWithOrWithoutARecurrentPolicy) {
  Registry registry;
  registry.add_algorithm<Trpo>("mine");
  for (const char* const memory : {"policy.recurrent=0", "policy.recurrent=8"}) {
    const Config config(
        {.overrides = parse_overrides({"algo.name=mine", "env.name=Pendulum-v1", memory})},
        registry);
    EXPECT_EQ(config.resolved().find("policy.log_std_steps")->text, "0") << memory;
  }
}

}  // namespace
}  // namespace keel
