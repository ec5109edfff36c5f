#include <malloc.h>
#include <mujoco/mujoco.h>

#include <list>

#include <keel/core/platform/machine.h>
#include <keel/memory/leak_finder.h>
#include <keel/memory/ledger.h>

#include "support/tensor_fixtures.h"

namespace keel {
namespace {

int64_t live_heap() {
  const Ledger::Pause own_bookkeeping;
  int64_t bytes = 0;
  for (const auto& [origin, amount] : Ledger::totals()) bytes += amount.bytes;
  return bytes;
}

// Whether malloc keeps an epoch's freed buffers or returns them depends on the heap's layout, and
// moves resident memory by their whole size. So they are returned before a reading.
int64_t resident_in_use() {
  malloc_trim(0);
  return resident_bytes();
}

TEST(Growth, ShortAndLongEpisodesHaveTheSamePeak) {
  const auto peak = [](const std::string& length) {
    // With one state and fixed noise, CG would end in its first iteration, which holds less.
    Trainer trainer(scripted_config("trpo", [](double&, double action) { return Step{action}; },
                                    {"threads=1", "sampler.batch_steps=2000",
                                     "policy.log_std_steps=0", "env.max_episode_steps=" + length}));
    run_epochs(trainer, 2);
    return trainer.run_epoch()["memory_peak"];
  };
  EXPECT_EQ(peak("1"), peak("1000"));
}

TEST(Growth, TenTimesTheBatchTakesAtMostTenTimesThePeak) {
  for (const std::string fisher : {"autograd", "closed_form"}) {
    const auto peak = [&](const std::string& rows) {
      Trainer trainer(
          Config::preset("trpo", "Pendulum-v1",
                         {"threads=1", "sampler.batch_steps=" + rows, "algo.fisher=" + fisher}));
      trainer.run_epoch();
      return trainer.run_epoch()["memory_peak"];
    };
    EXPECT_LE(peak("10240"), 10 * peak("1024"));
  }
}

TEST(Growth, TenThousandEpochsLeaveTensorsThreadsAndResidentMemoryFlat) {
  Trainer trainer(
      Config::preset("trpo", "InvertedDoublePendulum-v5",
                     {"threads=2", "sampler={envs: 2, batch_steps: 8}", "algo.fisher=autograd",
                      "algo.cg_iterations=2", "value_function.epochs=1", "env.max_episode_steps=20",
                      "evaluation={every: 50, episodes: 2}"}));
  const auto threads = [] {
    return std::distance(std::filesystem::directory_iterator("/proc/self/task"), {});
  };
  run_epochs(trainer, 100);
  const int64_t resident = resident_in_use();
  const auto threads_before = threads();
  run_epochs(trainer, 9900);
  EXPECT_EQ(trainer.guard().constant_epochs(), 9998);
  EXPECT_EQ(threads(), threads_before);
  std::cout << "resident memory grew by " << resident_in_use() - resident << " bytes\n";
#ifndef __SANITIZE_ADDRESS__  // It holds freed memory back, to catch late uses.
  EXPECT_LT(resident_in_use() - resident, 1 << 20);
#endif
}

TEST(Growth, AMillionEpisodesLeaveTheHeapFlat) {
  Trainer trainer(scripted_config("vpg", {},
                                  {"threads=1", "env.max_episode_steps=1", "policy.hidden=[]",
                                   "value_function.type=zero", "sampler.batch_steps=50000"}));
  run_epochs(trainer, 2);
  const int64_t resident = resident_in_use();
  double episodes = 0;
  for (int i = 0; i < 20; ++i) episodes += trainer.run_epoch()["episodes"];
  EXPECT_EQ(episodes, 1000000);
#ifndef __SANITIZE_ADDRESS__
  EXPECT_LT(resident_in_use() - resident, 1 << 20) << "which is a byte an episode";
#endif
}

TEST(Growth, AnEpisodeOfAMillionStepsHoldsNoMoreThanOneOfTen) {
  struct Still : MlpPolicy {
    using MlpPolicy::MlpPolicy;
    [[nodiscard]] std::unique_ptr<Actor> actor() const override {
      return std::make_unique<FixedActor>(0);
    }
  };
  Registry registry;
  registry.add_environment<Scripted>("scripted", "", 1000000);
  registry.add_policy<Still>("still");
  std::array<int64_t, 2> held{};
  Scripted::script = [&](double& count, double) {
    if (count == 10 || count == 1000000) held.at(count == 10 ? 0 : 1) = live_heap();
    return Step{};
  };
  Trainer trainer(Config::preset("trpo", "scripted", {"threads=1", "policy.type=still"}, registry));
  const Ledger ledger;
  EXPECT_EQ(trainer.evaluate(1).length_mean, 1000000);
  EXPECT_GT(held[0], 0);
  EXPECT_EQ(held[1], held[0]);
}

TEST(LeakFinder, ABufferThatFillsWithinTheWarmUpIsNoLeak) {
  const auto leaks_after = [](int warm_up) {
    std::list<std::string> buffer;
    const auto fill = [&] {
      buffer.emplace_back(100, 'x');
      if (buffer.size() > 8) buffer.pop_front();
    };
    return find_leaks({{"buffer", fill}}, at::kCPU, {.warm_up = warm_up}).leaks();
  };
  EXPECT_TRUE(leaks_after(3));
  EXPECT_FALSE(leaks_after(8));
}

TEST(LeakFinder, SeesMallocAndMujoco) {
  std::vector<std::unique_ptr<void, void (*)(void*)>> kept;
  kept.reserve(100);
  const LeakReport report =
      find_leaks({{"malloc", [&] { kept.emplace_back(std::malloc(64), std::free); }},
                  {"mujoco", [&] { kept.emplace_back(mju_malloc(64), mju_free); }}});
  for (const PartReport& part : report.parts) {
    EXPECT_EQ(part.heap_bytes, 64);
    ASSERT_EQ(part.sites.size(), 1);
    EXPECT_THAT(part.sites[0].line.file, testing::EndsWith("growth_test.cc"));
  }
}

#ifndef __SANITIZE_ADDRESS__
TEST(Growth, ManyThreadsThatGetTheirFirstWorkLateAddLittleToTheHeap) {
  Trainer trainer(
      Config::preset("trpo", "Pendulum-v1",
                     {"threads=64", "sampler={envs: 64, batch_steps: 8192}", "memory.heap=assert",
                      "algo={fisher: autograd, cg_iterations: 2}", "value_function.epochs=1"}));
  trainer.run_epoch();
  const double baseline = trainer.run_epoch()["heap"];
  run_epochs(trainer, 17);
  EXPECT_LT(trainer.run_epoch()["heap"] - baseline, 1e6);
}
#endif

}  // namespace
}  // namespace keel
