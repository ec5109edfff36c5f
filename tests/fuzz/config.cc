// Any bytes are a config or an InputError. scripts/fuzz runs this under libFuzzer.
#include <keel/core/errors.h>
#include <keel/core/options.h>
#include <keel/experiments/settings/yaml.h>

// NOLINTNEXTLINE(readability-identifier-naming)
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) try {
  const keel::Setting settings = keel::parse_yaml({reinterpret_cast<const char*>(data), size}, "a");
  keel::to_yaml(settings);
  keel::OptionReader::read(settings, [](keel::OptionReader& reader) {
    int64_t steps = 0;
    reader.add("total_steps", steps, "", keel::at_least(1));
    reader.section("policy", [](keel::OptionReader& policy) {
      std::vector<int> hidden;
      std::string activation = "tanh";
      policy.add("hidden", hidden, "");
      policy.add("activation", activation, "", {"tanh", "relu"});
    });
    reader.section("env", [](keel::OptionReader& env) {
      env.list("terminations", "", [](keel::OptionReader& entry) {
        keel::Interval range;
        entry.add("range", range, "");
      });
    });
  });
  return 0;
} catch (const keel::InputError&) {
  return 0;
}
