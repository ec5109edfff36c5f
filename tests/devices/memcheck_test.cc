#include <keel/algos/trpo.h>
#include <keel/value_functions/mlp_value_function.h>

#include "support/devices.h"

namespace keel {
namespace {

// Leaks 64 bytes whenever the chosen part calls it. Nothing but those bytes is allocated.
struct Plant {
  std::string part;
  bool as_tensor = false;
  at::Device device = at::kCPU;
  int line = 0;
  std::vector<Tensor> tensors{};
  std::vector<std::unique_ptr<std::array<char, 64>>> blocks{};

  void operator()(std::string_view caller) {
    if (caller != part) return;
    if (as_tensor) tensors.push_back(at::empty({16}, device)), line = __LINE__;
    if (!as_tensor) blocks.push_back(std::make_unique<std::array<char, 64>>()), line = __LINE__;
  }
};
Plant plant;

struct PlantedEnvironment : Counter {
  // Only the sampler reaches a second step, and only evaluation acts without noise.
  PlantedEnvironment()
      : Counter([](double& count, double action) {
          if (count == 1) plant("environment");
          if (count == 2 && action != 0) plant("sampler");
          if (count == 2 && action == 0) plant("evaluation");
          return Step{.reward = action};
        }) {}
};

struct PlantedPolicy : MlpPolicy {
  using MlpPolicy::MlpPolicy;
  [[nodiscard]] std::unique_ptr<Actor> actor() const override {
    plant("policy");
    return std::make_unique<FixedActor>(0, 1);
  }
};

struct PlantedCritic : MlpValueFunction {
  using MlpValueFunction::MlpValueFunction;
  void fit(const States& states, const Tensor& returns, int64_t steps_taken) override {
    plant("value_function");
    MlpValueFunction::fit(states, returns, steps_taken);
  }
};

struct PlantedAlgorithm : Trpo {
  using Trpo::Trpo;
  Metrics update(const Batch& batch) override {
    plant("update");
    return Trpo::update(batch);
  }
};

class Memcheck : public DeviceTest {
 protected:
  void TearDown() override { plant = {}; }

  void expect_blamed(const std::string& part, bool as_tensor) {
    SCOPED_TRACE(part + (as_tensor ? ", as a tensor" : ", on the heap"));
    Registry registry;
    registry.add_environment<PlantedEnvironment>("planted", "", 4);
    registry.add_policy<PlantedPolicy>("planted");
    registry.add_value_function<PlantedCritic>("planted");
    registry.add_algorithm<PlantedAlgorithm>("planted");
    plant = {part, as_tensor, device()};
    plant.tensors.reserve(1000);
    plant.blocks.reserve(1000);
    const LeakReport report =
        memcheck(garage({"env.name=planted", "policy.type=planted", "algo.name=planted",
                         "value_function={type: planted, epochs: 1}", "algo.cg_iterations=1",
                         "sampler={envs: 1, batch_steps: 4}"},
                        registry),
                 {.warm_up = 2, .repeats = 3});

    const auto first = std::ranges::find_if(report.parts, &PartReport::leaks);
    ASSERT_NE(first, report.parts.end());
    ASSERT_EQ(first->name, part) << report.text();
    EXPECT_EQ(first->tensor_bytes, as_tensor ? 64 : 0);
    EXPECT_TRUE(as_tensor || first->heap_bytes == 64) << report.text();
    for (const PartReport& each : report.parts) {
      for (const LeakSite& site : each.sites) {
        EXPECT_EQ(site.blamed_part, part) << report.text();
#ifdef KEEL_HAVE_CPPTRACE
        EXPECT_THAT(site.line.file, testing::EndsWith("memcheck_test.cc")) << report.text();
        EXPECT_EQ(site.line.line, plant.line);
#endif
      }
    }
    EXPECT_FALSE(first->sites.empty());
  }
};
KEEL_ON_EVERY_DEVICE(Memcheck);

TEST_P(Memcheck, BlamesHeapLeaksOnTheirPartAndLine) {
  for (const char* part :
       {"environment", "policy", "sampler", "value_function", "update", "evaluation"}) {
    expect_blamed(part, false);
  }
}

TEST_P(Memcheck, BlamesTensorLeaksOnTheirPartAndLine) {
  for (const char* part : {"policy", "value_function", "update"}) expect_blamed(part, true);
}

TEST_P(Memcheck, FindsNothingInKeel) {
  const LeakReport report =
      memcheck(garage({"sampler.batch_steps=128", "value_function.epochs=1"}));
  EXPECT_TRUE(report.heap_tracked);
  EXPECT_EQ(report.parts.size(), 7);
  EXPECT_FALSE(report.leaks()) << report.text();
}

}  // namespace
}  // namespace keel
