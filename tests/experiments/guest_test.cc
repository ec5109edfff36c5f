// Keel inside someone else's program.
#include <ATen/Parallel.h>
#include <mujoco/mujoco.h>

#include <csignal>

#include <keel/algos/trpo.h>
#include <keel/experiments/training_run.h>
#include <keel/io/formats/csv.h>

#include "support/tensor_fixtures.h"
#include "support/walkers.h"

namespace keel {
namespace {

const Config::Overrides kTenEpochs = {"sampler={envs: 2, batch_steps: 64}", "total_steps=640",
                                      "evaluation={every: 4, episodes: 1}"};

// Draws from LibTorch's generator, into the caller's list.
struct Gambler : Trpo {
  Gambler(std::vector<float>& draws, const Agent& agent) : Trpo({}, agent), draws(draws) {}
  Metrics update(const Batch& batch) override {
    EXPECT_EQ(at::get_num_threads(), 1);
    draws.push_back(at::randn({1}).item<float>());
    return Trpo::update(batch);
  }
  std::vector<float>& draws;
};

TEST(Guest, LeavesTheSeedAndThreadCountAsItFoundThem) {
  const auto draws_beside = [](uint64_t hosts_seed) {
    at::set_num_threads(3);
    at::manual_seed(hosts_seed);
    const std::array expected = {at::randn({1}).item<float>(), at::randn({1}).item<float>()};
    at::manual_seed(hosts_seed);
    std::vector<float> draws;
    Trainer trainer(
        {.task = walker_task(),
         .algorithm = [&](const Agent& agent) { return std::make_unique<Gambler>(draws, agent); }},
        kTenEpochs);
    for (const float value : expected) {
      trainer.run_epoch();
      EXPECT_EQ(at::randn({1}).item<float>(), value);
      EXPECT_EQ(at::get_num_threads(), 3);
    }
    EXPECT_NE(draws.at(0), draws.at(1));
    return draws;
  };
  EXPECT_EQ(draws_beside(5), draws_beside(6));
}

TEST(Guest, LeavesMujocosMessagesToTheProgram) {
  static int heard = 0;
  const mjfLogHandler mine = [](const mjLogMessage*) { ++heard; };
  const mjfLogHandler before = mju_setLogHandler(mine);
  {
    Trainer trainer(Config::preset("trpo", "HalfCheetah-v5", kTenEpochs));
    trainer.run_epoch();
    EXPECT_EQ(heard, 0);
    mju_warning("the program's own");
    EXPECT_EQ(heard, 1);
  }
  EXPECT_EQ(mju_setLogHandler(before), mine);
}

TEST(TrainingRuns, ASignalSavesAndThenTheProgramsHandlerIsBack) {
  static volatile std::sig_atomic_t handled = 0;
  const auto before = std::signal(SIGTERM, [](int) { handled = 1; });
  const TemporaryFolder folder;
  Trainer trainer({.task = walker_task()}, kTenEpochs);
  {
    TrainingRun run(trainer, folder / "run", {.quiet = true});
    std::raise(SIGTERM);
    EXPECT_FALSE(run.finish());
  }
  EXPECT_EQ(handled, 0);
  EXPECT_TRUE(exists(folder / "run/checkpoints/epoch-000001.safetensors"));
  std::raise(SIGTERM);
  EXPECT_EQ(handled, 1);
  std::signal(SIGTERM, before);
}

TEST(TrainingRuns, ACallerStepsStopsAndResumesARunOfItsOwnParts) {
  const TemporaryFolder folder;
  const auto train = [&](const std::string& name, int64_t stop_at, bool resume,
                         const std::string& seed = "seed=1") {
    Config::Overrides overrides = kTenEpochs;
    overrides.push_back(seed);
    Trainer trainer({.task = walker_task()}, overrides);
    TrainingRun run(trainer, folder / name, {.resume = resume, .quiet = true});
    while (const auto metrics = run.next_epoch()) {
      if ((*metrics)["epoch"] == static_cast<double>(stop_at)) run.stop();
    }
    return trainer.state();
  };
  testing::internal::CaptureStderr();
  const Arrays whole = train("whole", 0, false);
  EXPECT_NE(train("parts", 3, false), whole);
  EXPECT_THAT(message_of([&] { train("parts", 0, true, "seed=2"); }), HasSubstr("seed is 2"));
  EXPECT_EQ(train("parts", 0, true), whole);
  EXPECT_EQ(testing::internal::GetCapturedStderr(), "");
  EXPECT_EQ(Table::read(folder / "parts/progress.csv").numbers("cost/far"),
            Table::read(folder / "whole/progress.csv").numbers("cost/far"));
  EXPECT_THAT(message_of([&] { train("whole", 0, false); }), HasSubstr("already holds a run"));
}

TEST(Registries, AFactoryReadsOptionsAndATaskThatStatesItsSpacesIsMadeOnlyToBeUsed) {
  std::vector<int64_t> counts;
  Registry registry;
  registry.add_task("counted", "", [&](OptionReader& reader) {
    double edge = 1;
    reader.add("edge", edge, "");
    Task task{.max_episode_steps = 7, .spaces = Walker().spaces()};
    task.make_vector = [&counts, edge](int64_t count, int64_t limit) {
      counts.push_back(count);
      return std::make_unique<InLockstep>(walker_task(edge), count, limit,
                                          VectorEnvironment::Autoreset::kSameStep, true);
    };
    return task;
  });
  Trainer trainer(
      Config::preset("trpo", "counted", {"env={edge: .5e9, max_episode_steps: 11}"}, registry));
  EXPECT_EQ(trainer.run_epoch()["episode_length_mean"], 11);
  EXPECT_THAT(counts, ElementsAre(1, 32, 1)) << "for the first scales, training and evaluation";
  trainer.evaluate(2);
  trainer.evaluate(2);
  EXPECT_THAT(counts, ElementsAre(1, 32, 1));
  EXPECT_THAT(message_of([&] { registry.add_task("Counted", "", walker_task()); }),
              HasSubstr("already a counted"));
}

TEST(Guest, AnAlgorithmCannotHideACostOrShareTheFirstCritic) {
  struct Clashing : Algorithm {
    Metrics update(const Batch& /*batch*/) override { return {{"cost/far", -7}}; }
  };
  const auto fault = [](const std::string& critic) {
    const auto make = [&](const Agent& agent) {
      agent.critic(critic);
      return std::make_unique<Clashing>();
    };
    return message_of<Error>(
        [&] { Trainer({.task = walker_task(), .algorithm = make}, kTenEpochs).run_epoch(); });
  };
  EXPECT_THAT(fault("cost"), HasSubstr("a metric named cost/far"));
  EXPECT_THAT(fault(""), HasSubstr("needs a name"));
}

TEST(Guest, TrainsInAProgramWhoseTensorsAreDoubles) {
  c10::set_default_dtype(caffe2::TypeMeta::Make<double>());
  EXPECT_GT(Trainer({.task = walker_task()}, kTenEpochs).run_epoch()["kl"], 0);
  EXPECT_EQ(at::zeros({1}).scalar_type(), at::kDouble);
  c10::set_default_dtype(caffe2::TypeMeta::Make<float>());
}

}  // namespace
}  // namespace keel
