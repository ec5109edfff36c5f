#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>

#include <keel/core/actor.h>
#include <keel/core/errors.h>
#include <keel/envs/tasks.h>
#include <keel/experiments/settings/yaml.h>

// Helpers for tests that need no LibTorch.
namespace keel {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

// The message of the exception that `action` throws.
template <typename Exception = InputError, typename Action>
std::string message_of(const Action& action) {
  try {
    action();
  } catch (const Exception& error) {
    return error.what();
  }
  return "nothing was thrown";
}

class TemporaryFolder {
 public:
  TemporaryFolder() {
    std::string pattern = std::filesystem::temp_directory_path() / "keel é XXXXXX";
    path_ = mkdtemp(pattern.data());
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    remove_all(path_, ignored);
  }

  std::filesystem::path operator/(const std::string& name) const { return path_ / name; }

  std::filesystem::path write(const std::string& name, std::string_view text) {
    create_directories((path_ / name).parent_path());
    std::ofstream(path_ / name, std::ios::binary) << text;
    return path_ / name;
  }

 private:
  std::filesystem::path path_;
};

// `options` is YAML. `file` is where it claims to come from.
inline Task builtin_task(const std::string& name, const std::string& options = "{}",
                         const std::string& file = "test.yaml",
                         std::vector<std::string>* warnings = nullptr) {
  const BuiltinTask& entry = *std::ranges::find(builtin_tasks(), name, &BuiltinTask::name);
  Task task{{}, entry.max_episode_steps};
  OptionReader::read(
      parse_yaml(options, file), [&](OptionReader& reader) { task.make = entry.read(reader); },
      nullptr, warnings);
  return task;
}

// One observation, which counts the steps of the episode, and one action in [-1, 1].
class Counter : public Environment {
 public:
  using Script = std::function<Step(double& count, double action)>;

  explicit Counter(Script script) : script_(std::move(script)) {}

  static Task task(int64_t limit, const Script& script = {}) {
    return {[script] { return std::make_unique<Counter>(script); }, limit};
  }

  [[nodiscard]] Spaces spaces() const override { return {Box::symmetric(1), Box::symmetric(1, 1)}; }
  void reset(Random& /*random*/, std::span<double> observation) override {
    observation[0] = count_ = 0;
  }
  Step step(std::span<const double> action, Random& /*random*/,
            std::span<double> observation) override {
    ++count_;
    const Step result = script_ ? script_(count_, action[0]) : Step{.reward = 1};
    observation[0] = count_;
    return result;
  }
  void visit(const State& state) override { state.add("count", count_); }

 private:
  Script script_;
  double count_ = 0;
};

// Every action is `level` plus noise of that `spread`.
class FixedActor : public Actor {
 public:
  explicit FixedActor(float level, float spread = 0) : level_(level), spread_(spread) {}

  void act(std::span<const float> /*observation*/, Random* noise,
           std::span<float> action) const override {
    for (float& value : action) {
      value = level_ + (noise != nullptr ? spread_ * static_cast<float>(noise->normal()) : 0);
    }
  }

 private:
  float level_;
  float spread_;
};

}  // namespace keel
