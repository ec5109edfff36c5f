#pragma once

#include "support/source_path.h"
#include "support/tensor_fixtures.h"

namespace keel {

// The devices that this program tests. Its main file defines it.
std::vector<std::string> devices_under_test();

// Skips, with the reason, if the device is not there.
class DeviceTest : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    try {
      device_ = open_device(GetParam());
    } catch (const InputError& reason) {
      GTEST_SKIP() << reason.what();
    }
  }

  [[nodiscard]] at::Device device() const { return device_; }

  // The example config. Fewer critic steps and evaluation episodes repeat the same code less often.
  static Config garage(Config::Overrides overrides, const Registry& registry = {}) {
    overrides.insert(overrides.begin(), {"device=" + GetParam(), "evaluation.episodes=2",
                                         "value_function={epochs: 2, minibatch: 512}"});
    Setting settings = read_yaml(source_path("examples/garage.yaml"));
    settings.merge(parse_overrides(overrides));
    const std::string name = settings.find("algo.name")->text;
    if (name == "vpg" || name == "ppo") {
      settings.erase("algo.fisher");
      settings.erase("algo.max_kl");
    }
    if (const Setting* type = settings.find("value_function.type");
        type && type->text == "linear") {
      settings.set("value_function", parse_overrides({"type=linear"}));
    }
    return Config({.file = settings}, registry);
  }

 private:
  at::Device device_ = at::kCPU;
};

#define KEEL_ON_EVERY_DEVICE(Suite)                                          \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::ValuesIn(devices_under_test()), \
                           [](const auto& test) { return test.param; })

// The last device under test is not the CPU.
#define KEEL_ON_ACCELERATORS(Suite)                                               \
  INSTANTIATE_TEST_SUITE_P(, Suite, testing::Values(devices_under_test().back()), \
                           [](const auto& test) { return test.param; })

}  // namespace keel
