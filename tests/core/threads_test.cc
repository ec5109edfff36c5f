#include <atomic>

#include <keel/core/platform/machine.h>
#include <keel/core/thread_pool.h>

#include "support/fixtures.h"

namespace keel {
namespace {

TEST(ThreadPool, RunsEveryNestedTaskOnce) {
  ThreadPool pool(4);
  std::vector<int> counts(600);
  for (int round = 0; round < 50; ++round) {
    pool.for_each(
        6, [&](int64_t i) { pool.for_each(100, [&](int64_t j) { ++counts[100 * i + j]; }); });
  }
  EXPECT_THAT(counts, testing::Each(50));
}

TEST(ThreadPool, AnErrorReachesTheCallerAndThePoolGoesOn) {
  ThreadPool pool(3);
  const auto fail = [](int64_t i) {
    if (i == 5) throw Error("task five");
  };
  EXPECT_EQ(message_of<Error>([&] { pool.for_each(100, fail); }), "task five");
  std::atomic<int> done = 0;
  pool.for_each(10, [&](int64_t) { ++done; });
  EXPECT_EQ(done, 10);
}

TEST(Machine, TheTightestQuotaOfACgroupAndItsAncestorsCounts) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "0::/job/step\n");
  root.write("sys/fs/cgroup/job/step/cpu.max", "max 100000\n");
  EXPECT_EQ(cpu_quota(root / ""), kInfinity);
  root.write("sys/fs/cgroup/job/cpu.max", "150000 100000\n");
  EXPECT_EQ(cpu_quota(root / ""), 1.5);
}

TEST(Machine, ReadsAVersionOneQuota) {
  TemporaryFolder root;
  root.write("proc/self/cgroup", "4:cpu,cpuacct:/docker/abc\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  root.write("sys/fs/cgroup/cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  EXPECT_EQ(cpu_quota(root / ""), 3);
}

}  // namespace
}  // namespace keel
