#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include <keel/algos/algorithm.h>
#include <keel/core/options.h>
#include <keel/envs/environment.h>

namespace keel {

/// The parts that a config can name. It starts with Keel's own.
///
/// A class is constructed from its `Options`, which has a `declare` (see OptionReader), and then
/// from an `Agent` (algorithms), a `Context` (policies and value functions) or nothing
/// (environments). A class without `Options` takes just the latter. Adding a name twice throws.
class Registry {
 public:
  template <typename Part, typename... Arguments>
  using Maker = std::function<std::unique_ptr<Part>(const Arguments&...)>;

  template <typename Result>
  struct Entry {
    std::string name;
    std::string help;
    std::function<Result(OptionReader&)> read;
    /// A key of its own that chooses this entry when a config has the key and no name.
    std::string implied_by{};
  };

  Registry();

  template <typename Type>
  void add_algorithm(const std::string& name, const std::string& help = "") {
    insert(algorithms_, {name, help, read<Type, Algorithm, Agent>});
  }
  template <typename Type>
  void add_policy(const std::string& name, const std::string& help = "") {
    insert(policies_, {name, help, read<Type, Policy, Context>});
  }
  template <typename Type>
  void add_value_function(const std::string& name, const std::string& help = "") {
    insert(value_functions_, {name, help, read<Type, ValueFunction, Context>});
  }
  template <typename Type>
  void add_environment(const std::string& name, const std::string& help = "",
                       int64_t max_episode_steps = 1000) {
    add_task(name, help, max_episode_steps, read<Type, Environment>);
  }

  [[nodiscard]] const auto& algorithms() const { return algorithms_; }
  [[nodiscard]] const auto& policies() const { return policies_; }
  [[nodiscard]] const auto& value_functions() const { return value_functions_; }
  [[nodiscard]] const auto& tasks() const { return tasks_; }

 private:
  template <typename Type, typename Part, typename... Arguments>
  static Maker<Part, Arguments...> read([[maybe_unused]] OptionReader& reader) {
    if constexpr (requires { typename Type::Options; }) {
      typename Type::Options options;
      options.declare(reader);
      return
          [options](const Arguments&... rest) { return std::make_unique<Type>(options, rest...); };
    } else {
      return [](const Arguments&... rest) { return std::make_unique<Type>(rest...); };
    }
  }

  template <typename Result>
  static void insert(std::vector<Entry<Result>>& entries, Entry<Result> entry) {
    for (const Entry<Result>& other : entries) require_distinct(entry.name, other.name);
    entries.push_back(std::move(entry));
  }

  static void require_distinct(const std::string& name, const std::string& other);
  void add_task(const std::string& name, const std::string& help, int64_t max_episode_steps,
                const std::function<Maker<Environment>(OptionReader&)>& read_options);

  std::vector<Entry<Maker<Algorithm, Agent>>> algorithms_;
  std::vector<Entry<Maker<Policy, Context>>> policies_;
  std::vector<Entry<Maker<ValueFunction, Context>>> value_functions_;
  std::vector<Entry<Task>> tasks_;
};

}  // namespace keel
