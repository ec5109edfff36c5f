// The regression test from end to end: a default run catches each leak, and memcheck names its
// line.
#include <nlohmann/json.hpp>

#include <keel/core/text.h>
#include <keel/experiments/launch.h>
#include <keel/memory/gtest.h>

#include "support/devices.h"
#include "support/planted_leaks.h"
#include "support/source_path.h"

namespace keel {
namespace {

int line_of_leak(const std::string& name) {
  std::ifstream source(source_path("tests/support/planted_leaks.h"));
  int number = 1;
  for (std::string line; std::getline(source, line) && !line.ends_with("// LEAK " + name);)
    ++number;
  return number;
}

class AlarmReplay : public DeviceTest {
 protected:
  AlarmReplay() { add_planted_leaks(registry_); }

  int keel(std::vector<std::string> words) {
    words.insert(words.begin(), "keel");
    std::vector<char*> pointers(words.size());
    std::ranges::transform(words, pointers.begin(), [](std::string& word) { return word.data(); });
    testing::internal::CaptureStdout();
    testing::internal::CaptureStderr();
    const int status = launch(static_cast<int>(words.size()), pointers.data(), registry_);
    said_ = testing::internal::GetCapturedStderr();
    printed_ = testing::internal::GetCapturedStdout();
    return status;
  }

  static Config::Overrides small(Config::Overrides overrides) {
    overrides.insert(overrides.begin(),
                     {"device=" + GetParam(), "sampler.batch_steps=256", "total_steps=5120",
                      "algo.cg_iterations=2", "value_function.epochs=1", "evaluation.episodes=1"});
    return overrides;
  }

  int train(const std::string& algorithm, const std::string& task,
            const Config::Overrides& overrides = {}) {
    std::vector<std::string> words = small(overrides);
    words.insert(words.begin(), {"train", algorithm, task, "--out", folder_ / "run"});
    return keel(words);
  }

  void expect_traced(const std::string& leak, bool graph = false) {
    EXPECT_THAT(said_,
                HasSubstr(concat("`keel memcheck ", shell_quote((folder_ / "run").string()), '`')));
    ASSERT_EQ(keel({"memcheck", folder_ / "run", "--json"}), 3) << said_ << printed_;
    const auto site = nlohmann::json::parse(printed_).at("parts").at(0).at("sites").at(0);
    EXPECT_EQ(site.at("graph"), graph);
#ifdef KEEL_HAVE_CPPTRACE
    EXPECT_THAT(site.at("file").get<std::string>(), testing::EndsWith("planted_leaks.h"))
        << printed_;
    EXPECT_EQ(site.at("line"), line_of_leak(leak)) << printed_;
#endif
    std::cout << "traced on " << device() << ": " << leak << ", to line " << line_of_leak(leak)
              << '\n';
  }

  Registry registry_;
  TemporaryFolder folder_;
  std::string said_;
  std::string printed_;
};
KEEL_ON_EVERY_DEVICE(AlarmReplay);

TEST_P(AlarmReplay, ATensorKeptOnceAndLate) {
  ASSERT_EQ(train("hoarder", "Pendulum-v1", {"algo.keep=late", "checkpoint.every=5"}), 3) << said_;
  EXPECT_THAT(said_, HasSubstr("memory grew in epoch 16 on " + device().str()));
  expect_traced("late");
  EXPECT_THAT(said_, HasSubstr("before-alarm"));
}

TEST_P(AlarmReplay, ACpuTensor) {
  ASSERT_EQ(train("hoarder", "Pendulum-v1", {"algo.keep=cpu"}), 3) << said_;
  EXPECT_THAT(said_, HasSubstr("memory grew in epoch 3 on cpu"));
  expect_traced("cpu");
}

TEST_P(AlarmReplay, AGraphThatKeelsOwnCodeBuiltIsBlamedOnItsCaller) {
  ASSERT_EQ(train("hoarder", "Pendulum-v1", {"algo.keep=loss"}), 3) << said_;
  expect_traced("loss", /*graph=*/true);
}

#ifndef __SANITIZE_ADDRESS__  // Its allocator is not glibc's.
TEST_P(AlarmReplay, ARunningAverageOfALoss) {
  ASSERT_EQ(train("trpo", "Pendulum-v1", {"value_function.type=averaging"}), 0) << said_;
  EXPECT_THAT(said_, testing::ContainsRegex(
                         "warning: the heap grew by .* since epoch 2, to .* in epoch 12"));
  EXPECT_THAT(said_, HasSubstr("unchanged in the 18 epochs after warm-up"));
  expect_traced("average", /*graph=*/true);
}

TEST_P(AlarmReplay, AVectorThatGrowsInAnEnvironment) {
  ASSERT_EQ(train("trpo", "diary"), 0) << said_;
  EXPECT_THAT(said_, testing::ContainsRegex("warning: the heap grew by .* in epoch 12"));
  expect_traced("vector");
}

TEST_P(AlarmReplay, AFullQueueBesideALeakIsNotBlamed) {
  ASSERT_EQ(
      train("hoarder", "Pendulum-v1",
            {"algo.keep=queue", "total_steps=20480", "checkpoint.every=0", "memory.heap=assert"}),
      3)
      << said_;
  ASSERT_EQ(keel({"memcheck", folder_ / "run", "--json", "--from-start"}), 3) << said_;
  const auto sites = nlohmann::json::parse(printed_).at("parts").at(0).at("sites");
  ASSERT_EQ(sites.size(), 1) << printed_;
  EXPECT_NEAR(sites.at(0).at("heap_bytes").get<double>(), 1e5, 1e4);
}

TEST_P(AlarmReplay, ABufferThatFillsAndStaysRaisesNoAlarm) {
  ASSERT_EQ(train("hoarder", "Pendulum-v1", {"algo.keep=buffer", "memory.heap=assert"}), 0)
      << said_;
  EXPECT_THAT(said_, HasSubstr("no steady growth"));
}

TEST_P(AlarmReplay, TheReadyAssertionChecksTheHeapOnlyIfAskedTo) {
  const auto result = [&](const std::string& task, int epochs, const auto&... options) {
    Trainer trainer(Config::preset("trpo", task, small({"memory.heap=off"}), registry_));
    return has_constant_memory(trainer, epochs, options...);
  };
  const MemoryOptions heap{.heap = MemoryOptions::Check::kAssert};
  EXPECT_TRUE(result("diary", 12));
  EXPECT_THAT(result("diary", 12, heap).message(), HasSubstr("the heap grew"));
  EXPECT_TRUE(result("Pendulum-v1", 12, heap));
  EXPECT_FALSE(result("Pendulum-v1", 11, heap)) << "which is too few epochs to judge";
}
#endif

}  // namespace
}  // namespace keel
