#include <keel/experiments/config.h>

#include <keel/core/text.h>
#include <keel/experiments/settings/presets.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

constexpr const char* kPartsName = "custom";

// Reads which entry a section names, and then that entry's own options.
template <typename Result>
Result read_choice(OptionReader& reader, const char* key, std::string name, const char* help,
                   const std::vector<Registry::Entry<Result>>& entries) {
  std::vector<std::string> names(entries.size());
  std::ranges::transform(entries, names.begin(), &Registry::Entry<Result>::name);
  for (const auto& entry : entries) {
    if (!entry.implied_by.empty() && reader.given(entry.implied_by) != nullptr) name = entry.name;
  }
  if (name.empty() && reader.given(key) == nullptr) {
    reader.refuse(key, concat("set it to one of ", join(names)));
  }
  if (reader.given(key) != nullptr && reader.given(key)->text == kPartsName &&
      std::ranges::count(names, kPartsName) == 0) {
    reader.refuse(key,
                  "that stands for an object which a program gave to its Trainer, and this one was "
                  "given none. Make a Trainer of the same parts, and `load` the checkpoint");
  }
  const std::string given = reader.given(key) != nullptr ? reader.given(key)->text : "";
  const std::string prefix = lowercase(given.substr(0, given.find(':') + 1));
  if (const auto family = std::ranges::find(names, prefix);
      !prefix.empty() && family != names.end()) {
    reader.add(key, name, help);
    return entries[family - names.begin()].read(reader);
  }
  if ((prefix == "gym:" || prefix == "envpool:" || prefix == "python:") &&
      std::ranges::count(names, given) == 0) {
    reader.refuse(key,
                  "that needs the keel command of the Python package, keel-rl; in a checkout, use "
                  "./run python -m keel");
  }
  reader.add(key, name, help, names);
  return std::ranges::find(entries, name, &Registry::Entry<Result>::name)->read(reader);
}

void refuse_other_versions(const OptionReader& reader, const Registry& registry) {
  const Setting* const given = reader.given("name");
  const std::string name = given != nullptr ? lowercase(given->text) : "";
  const auto stem = [](const std::string& text) {
    return lowercase(text.substr(0, text.rfind("-v")));
  };
  const auto& tasks = registry.tasks();
  const auto is_exact = [&](const auto& task) { return lowercase(task.name) == name; };
  if (stem(name) == name || std::ranges::any_of(tasks, is_exact)) return;
  for (const auto& task : tasks) {
    if (stem(task.name) != stem(name)) continue;
    reader.refuse("name", concat("use ", task.name,
                                 ", the version that Keel has. Scores differ between versions"));
  }
}

int read_threads(OptionReader& reader) {
  constexpr int kMostThreads = 1024;
  std::string text = "auto";
  reader.add("threads", text, "Threads per process; auto is the cores that it may use");
  if (lowercase(text) == "auto") return 0;
  const int64_t count = parse_integer(text).value_or(0);
  if (count < 1 || count > kMostThreads) {
    reader.refuse("threads", concat("it must be auto, or a whole number from 1 to ", kMostThreads));
  }
  return static_cast<int>(count);
}

}  // namespace

Config Config::preset(const std::string& algorithm, const std::string& task,
                      const Overrides& overrides, const Registry& registry) {
  const Setting changes = parse_overrides(overrides);
  const auto changed = [&](const char* key, const std::string& otherwise) {
    return changes.find(key) != nullptr ? changes.find(key)->text : otherwise;
  };
  const std::string chosen_algorithm = changed("algo.name", algorithm);
  const std::string chosen_task = changed("env.name", task);
  Setting settings = preset_settings(chosen_algorithm, chosen_task);
  settings.set("algo.name", Setting::of(chosen_algorithm));
  settings.set("env.name", Setting::of(chosen_task));
  // A preset's options for one type of model mean nothing to another.
  if (lowercase(changed("policy.type", "mlp")) != "mlp") settings.erase("policy");
  if (lowercase(changed("value_function.type", "mlp")) != "mlp") settings.erase("value_function");
  // Nor does its noise schedule to a policy whose noise is a network output.
  if (parse_bool(changed("policy.state_dependent_std", "")).value_or(false))
    settings.erase("policy.log_std_steps");
  settings.merge(changes);
  Config config(settings, registry);
  config.given_ = changes;
  return config;
}

Config Config::of(const TrainerParts& parts, const Overrides& overrides) {
  const std::string name = kPartsName;
  Registry registry;
  Overrides all;
  if (parts.task.make || parts.task.make_vector) registry.add_task(name, "", parts.task);
  if (parts.algorithm) registry.add_algorithm(name, "", *parts.algorithm);
  if (parts.policy) {
    registry.add_policy(name, "", *parts.policy);
    all.push_back("policy.type=" + name);
  }
  if (parts.value_function) {
    registry.add_value_function(name, "", *parts.value_function);
    all.push_back("value_function.type=" + name);
  }
  if (!parts.task.make && !parts.task.make_vector &&
      parse_overrides(overrides).find("env.name") == nullptr) {
    throw InputError("the parts have no task; give one, or name one as env.name=NAME");
  }
  all.insert(all.end(), overrides.begin(), overrides.end());
  return preset(parts.algorithm ? name : "trpo", name, all, registry);
}

Config Config::load(const std::filesystem::path& file, const Overrides& overrides,
                    const Registry& registry) {
  Setting settings = read_yaml(file);
  settings.merge(parse_overrides(overrides));
  return Config(settings, registry);
}

Config::Config(const Setting& settings, const Registry& registry, std::vector<OptionHelp>* help)
    : registry_(std::make_shared<Registry>(registry)), given_(settings) {
  const auto declare = [&](OptionReader& all) {
    declare_acting(all, registry);
    declare_training(all, registry);
  };
  resolved_ = OptionReader::read(settings, declare, help, &warnings_);
}

Config::Config(ActingOnly /*tag*/, Setting settings, const Registry& registry)
    : registry_(std::make_shared<Registry>(registry)) {
  for (const char* const key : {"value_function", "algo", "evaluation", "checkpoint", "memory"})
    settings.erase(key);
  resolved_ =
      OptionReader::read(settings, [&](OptionReader& all) { declare_acting(all, registry); });
}

void Config::declare_acting(OptionReader& reader, const Registry& registry) {
  reader.add("seed", run_.seed, "Fixes every random stream", at_least(0));
  reader.add("device", run_.device, "Where the update runs: cpu, cuda or cuda:N");
  run_.threads = read_threads(reader);
  reader.add("total_steps", run_.total_steps, "Environment steps, rounded up to whole epochs",
             at_least(1));
  reader.section("env", [&](OptionReader& env) {
    refuse_other_versions(env, registry);
    task_ = read_choice(env, "name", "", "The task", registry.tasks());
  });
  reader.section("sampler", [&](OptionReader& sampler) { run_.sampler.declare(sampler); });
  reader.section("policy", [&](OptionReader& policy) {
    make_policy_ = read_choice(policy, "type", "mlp", "The policy", registry.policies());
  });
}

void Config::declare_training(OptionReader& reader, const Registry& registry) {
  reader.section("value_function", [&](OptionReader& critic) {
    make_value_function_ =
        read_choice(critic, "type", "mlp", "The value function", registry.value_functions());
  });
  reader.section("algo", [&](OptionReader& algo) {
    make_algorithm_ = read_choice(algo, "name", "", "The algorithm", registry.algorithms());
  });
  reader.section("evaluation", [&](OptionReader& evaluation) {
    evaluation.add("every", run_.evaluate_every, "Epochs between evaluations; 0 is never",
                   at_least(0));
    evaluation.add("episodes", run_.evaluation_episodes, "Episodes in each, without action noise",
                   at_least(1));
    evaluation.add("stop_at_return", run_.stop_at_return, "Stop once an evaluation reaches this");
    if (run_.stop_at_return && run_.evaluate_every == 0) {
      evaluation.refuse("stop_at_return", "it needs an evaluation.every above 0");
    }
  });
  reader.section("checkpoint", [&](OptionReader& checkpoint) {
    checkpoint.add("every", run_.checkpoint_every,
                   "Epochs between checkpoints; 0 saves only the best and the last", at_least(0));
    checkpoint.add("keep", run_.checkpoints_kept, "How many to keep, beside the best", at_least(1));
  });
  reader.section("memory", [&](OptionReader& memory) { run_.memory.declare(memory); });
}

}  // namespace keel
