#include <keel/envs/checker.h>
#include <keel/envs/wrapper.h>

#include "support/sampling.h"
#include "support/walkers.h"

namespace keel {
namespace {

// A Counter whose channels a test chooses.
class Reporting : public EnvironmentWrapper {
 public:
  using Report = std::function<void(double count, ChannelValues&)>;

  static Task task(const Channels& channels, const Report& report,
                   const Counter::Script& script = {}) {
    return {[=] { return std::make_unique<Reporting>(channels, report, script); }, 3, "Reporting"};
  }

  Reporting(Channels channels, Report report, const Counter::Script& script)
      : EnvironmentWrapper(std::make_unique<Counter>(script)),
        channels_(std::move(channels)),
        report_(std::move(report)) {}

  [[nodiscard]] Spaces spaces() const override {
    Spaces spaces = inner().spaces();
    spaces.channels = channels_;
    return spaces;
  }
  void report_channels(ChannelValues& values) const override {
    const Arrays state = State::save([&](const State& all) { inner().visit(all); });
    double count = 0;
    State::load(state, [&](const State& all) { all.add("count", count); });
    report_(count, values);
  }

 private:
  Channels channels_;
  Report report_;
};

Task counting(const Counter::Script& script = {}) {
  return Reporting::task(
      {{"wear"}, {"square"}, 2},
      [](double count, ChannelValues& values) {
        values = {{10 * count}, {count * count}, {-count, 7}};
      },
      script);
}

TEST(Channels, CostsAndTheCriticsObservationsAreColumnsOfTheBatch) {
  Sampling run(counting(), raw(2, 8));
  const HostBatch& batch = run.collect();
  EXPECT_THAT(copy_of(batch.costs[0]), ElementsAre(10, 20, 30, 10, 10, 20, 30, 10));
  EXPECT_THAT(std::vector(batch.critic_observations.begin(), batch.critic_observations.begin() + 8),
              ElementsAre(0, 7, -1, 7, -2, 7, 0, 7));
  EXPECT_EQ(batch.bootstraps[0].numbers[2], -3) << "at a time limit it is from before the reset";
  EXPECT_EQ(batch.endings[2], Ending::kTimeLimit);
  EXPECT_EQ(batch.endings[3], Ending::kCut);
  EXPECT_EQ(batch.environment_of(3), 0);
  EXPECT_EQ(batch.environment_of(4), 1);
}

TEST(Channels, EpisodeSumsSpanBatchesAndReachEvaluations) {
  Sampling run(counting(), raw(1, 2));
  run.collect();
  EXPECT_TRUE(std::isnan(run.metrics["cost/wear"]));
  run.collect();
  for (const Metrics& sums : {run.metrics, run.evaluate(5).channels}) {
    EXPECT_EQ(sums["cost/wear"], 60);
    EXPECT_EQ(sums["info/square"], 14);
  }
}

TEST(Channels, ADivergedStepReportsNone) {
  Sampling run(counting([](double& count, double) {
                 if (count < 2) return Step{};
                 count = kMissing;
                 return Step{.diverged = true};
               }),
               raw(1, 2));
  EXPECT_THAT(copy_of(run.collect().costs[0]), ElementsAre(10, 0));
  EXPECT_EQ(run.metrics["cost/wear"], 10);
}

TEST(Channels, TheCriticsObservationHasItsOwnNormaliser) {
  Sampling run(walker_task(), {.envs = 8, .batch_steps = 4000});
  run.collect(FixedActor(0, 1));
  run.sampler.statistics.accept();
  const std::span<float> seen = run.collect(FixedActor(0, 1)).critic_observations;
  double squares = 0;
  for (size_t i = 1; i < seen.size(); i += 2) squares += seen[i] * seen[i];
  EXPECT_NEAR(squares / 4000, 1, 0.2) << "the raw wind's is 300";
}

TEST(Channels, ABadValueOrSizeNamesTheTaskAndTheChannelAndTheCheckerFindsIt) {
  const std::vector<std::pair<ChannelValues, std::string>> faults = {
      {{{kMissing}, {1}, {1, 1}}, "cost/wear is nan"},
      {{{1}, {-kInfinity}, {1, 1}}, "info/square is -inf"},
      {{{1}, {1}, {1, kInfinity}}, "critic_observation[1] is inf"},
      {{{}, {1}, {1, 1}}, "it gave 0 values in `costs`, but declares 1: wear"},
      {{{1}, {1, 2}, {1, 1}}, "it gave 2 values in `info`, but declares 1: square"},
      {{{1}, {1}, {1}}, "it gave 1 value in `critic_observation`, but declares 2"}};
  for (const auto& [given, fault] : faults) {
    const Task task = Reporting::task({{"wear"}, {"square"}, 2},
                                      [&](double, ChannelValues& values) { values = given; });
    EXPECT_THAT(message_of<Error>([&] { Sampling(task, raw(1, 2)).collect(); }),
                HasSubstr("Reporting: " + fault));
    EXPECT_THAT(check_environment(task), ElementsAre(HasSubstr(fault)));
  }
  EXPECT_THAT(check_environment(Reporting::task({{"a", "b", "a"}, {"b", ""}}, {})),
              ElementsAre(HasSubstr("cost/a is declared twice"), HasSubstr("info/ has no name")));
  EXPECT_THAT(check_environment(counting()), testing::IsEmpty());
}

TEST(Channels, StatedSpacesMustBeTheInstances) {
  Task task = counting();
  task.spaces = task.make()->spaces();
  task.spaces->channels.costs.clear();
  EXPECT_THAT(message_of([&] { Sampling(task, raw(1, 2)); }),
              AllOf(HasSubstr("Reporting: the task states"), HasSubstr("cost/wear")));
}

}  // namespace
}  // namespace keel
