#include <keel/experiments/config.h>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

constexpr const char* kPartsName = "custom";
const std::vector<std::string> kSections = {"env",  "sampler",    "policy",     "value_function",
                                            "algo", "evaluation", "checkpoint", "memory"};

// Reads which entry a section names, and then that entry's own options.
template <typename Result>
Result read_choice(OptionReader& reader, Role role, const char* key, std::string name,
                   const char* help, const std::vector<Registry::Entry<Result>>& entries) {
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
                  "given none. Give Trainer::open the registry of the same parts");
  }
  const std::string given = reader.given(key) != nullptr ? reader.given(key)->text : "";
  const std::string prefix = lowercase(given.substr(0, given.find(':') + 1));
  if (const auto family = std::ranges::find(names, prefix);
      !prefix.empty() && family != names.end()) {
    reader.as(role).add(key, name, help);
    return entries[family - names.begin()].read(reader);
  }
  if ((prefix == "gym:" || prefix == "envpool:" || prefix == "python:" || prefix == "tensors:") &&
      std::ranges::count(names, given) == 0) {
    reader.refuse(key,
                  "that needs the keel command of the Python package, keel-rl; in a checkout, use "
                  "./run python -m keel");
  }
  reader.as(role).add(key, name, help, names);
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
  const bool has_gymnasium =
      std::ranges::any_of(tasks, [](const auto& task) { return task.name == "gym:"; });
  if (has_gymnasium && name.find(':') == std::string::npos) {
    std::vector<std::string> names;
    names.reserve(tasks.size());
    for (const auto& task : tasks) names.push_back(task.name);
    reader.refuse("name", concat("for Gymnasium's task, write gym:", given->text,
                                 ". Among Keel's own, ", suggest(given->text, names)));
  }
}

}  // namespace

Registry TrainerParts::registry() const {
  Registry all;
  if (task.make || task.make_vector || task.make_tensor_simulator)
    all.add_task(kPartsName, "", task);
  if (algorithm) all.add_algorithm(kPartsName, "", *algorithm);
  if (policy) all.add_policy(kPartsName, "", *policy);
  if (value_function) all.add_value_function(kPartsName, "", *value_function);
  return all;
}

Config Config::preset(const std::string& algorithm, const std::string& task,
                      const Overrides& overrides, const Registry& registry) {
  return Config(read_sources({algorithm, task}, overrides), registry);
}

Config Config::load(const std::filesystem::path& file, const Overrides& overrides,
                    const Registry& registry) {
  return Config(read_sources({file}, overrides), registry);
}

Config Config::of(const TrainerParts& parts, const Overrides& overrides) {
  if (!parts.task.make && !parts.task.make_vector && !parts.task.make_tensor_simulator &&
      parse_overrides(overrides).find("env.name") == nullptr) {
    throw InputError("the parts have no task; give one, or name one as env.name=NAME");
  }
  ConfigSources sources =
      read_sources({parts.algorithm ? kPartsName : "trpo", kPartsName}, overrides);
  if (parts.policy) sources.file.set("policy.type", Setting::of(kPartsName));
  if (parts.value_function) sources.file.set("value_function.type", Setting::of(kPartsName));
  return Config(sources, parts.registry());
}

Config Config::partial(const std::vector<std::string>& sections, const ConfigSources& sources,
                       const Registry& registry) {
  return {sources, registry, sections, nullptr};
}

Config::Config(const ConfigSources& sources, const Registry& registry,
               std::vector<OptionHelp>* help)
    : Config(sources, registry, kSections, help) {}

Config::Config(ConfigSources sources, const Registry& registry,
               const std::vector<std::string>& sections, std::vector<OptionHelp>* help)
    : registry_(std::make_shared<Registry>(registry)), sources_(std::move(sources)) {
  Setting settings = resolve(sources_, registry);
  for (const std::string& name : kSections) {
    if (std::ranges::count(sections, name) > 0) continue;
    if (sources_.overrides.find(name) != nullptr)
      throw InputError(concat(name, " cannot change for a stored policy"));
    settings.erase(name);
  }
  resolved_ = OptionReader::read(
      settings, [&](OptionReader& reader) { declare(reader, sections); }, help, &warnings_);
  reconcile_sections();
}

void Config::declare(OptionReader& reader, const std::vector<std::string>& sections) {
  using enum Role;
  const auto section = [&](const char* name, Role role, const OptionReader::Declare& body) {
    if (std::ranges::count(sections, name) > 0) reader.as(role).section(name, body);
  };
  reader.add("seed", run_.seed, "Fixes every random stream", at_least(0));
  bool preset = true;  // `resolve` has acted on it.
  reader.as(kOperation)
      .add("preset", preset,
           "Whether a built-in task starts from its tuned settings, if it has any");
  reader.as(kOperation).add("device", run_.device, "Where the update runs: cpu, cuda or cuda:N");
  reader.as(kOperation)
      .add("cuda_graphs", run_.cuda_graphs, "On a GPU, replay the update as CUDA graphs");
  run_.threads =
      reader.as(Role::kOperation)
          .add_count("threads", "Threads per process; auto is the cores that it may use", 1024)
          .value_or(0);
  reader.as(kLength).add("total_steps", run_.total_steps,
                         "Environment steps, rounded up to whole epochs", at_least(1));
  section("env", kTraining, [&](OptionReader& env) {
    refuse_other_versions(env, registry());
    task_ = read_choice(env, kInterface, "name", "", "The task", registry().tasks());
  });
  section("sampler", kTraining, [&](OptionReader& sampler) { run_.sampler.declare(sampler); });
  section("policy", kPolicy, [&](OptionReader& policy) {
    make_policy_ = read_choice(policy, kPolicy, "type", "mlp", "The policy", registry().policies());
  });
  section("value_function", kTraining, [&](OptionReader& critic) {
    make_value_function_ = read_choice(critic, kCritic, "type", "mlp", "The value function",
                                       registry().value_functions());
  });
  section("algo", kTraining, [&](OptionReader& algo) {
    make_algorithm_ =
        read_choice(algo, kTraining, "name", "", "The algorithm", registry().algorithms());
  });
  section("evaluation", kOperation,
          [&](OptionReader& evaluation) { declare_evaluation(evaluation); });
  section("checkpoint", kOperation, [&](OptionReader& checkpoint) {
    checkpoint.add("every", run_.checkpoint_every,
                   "Epochs between checkpoints; 0 saves only the best and the last", at_least(0));
    checkpoint.add("keep", run_.checkpoints_kept, "How many to keep, beside the best", at_least(1));
  });
  section("memory", kOperation, [&](OptionReader& memory) { run_.memory.declare(memory); });
}

void Config::declare_evaluation(OptionReader& reader) {
  reader.add("every", run_.evaluate_every,
             "Epochs between evaluations. The last epoch has one too, unless this is 0",
             at_least(0));
  reader.add("episodes", run_.evaluation_episodes, "Episodes in each, without action noise",
             at_least(1));
  reader.add("stop_at_return", run_.stop_at_return, "Stop once an evaluation reaches this");
  if (run_.stop_at_return && run_.evaluate_every == 0)
    reader.refuse("stop_at_return", "it needs an evaluation.every above 0");
}

// The sampler is read before the parts that it serves.
void Config::reconcile_sections() {
  const auto text = [&](const char* key) {
    return resolved_.find(key) != nullptr ? resolved_.find(key)->text : "";
  };
  SamplerOptions& sampler = run_.sampler;
  sampler.total_steps = run_.total_steps;
  sampler.policy_takes_raw = text("policy.raw_observations") == "true";
  sampler.critic_takes_raw = text("value_function.raw_observations") == "true";
  if (const auto discount = parse_number(text("algo.discount"));
      discount && !sampler.reward_discount) {
    constexpr double kHighest = 0.999;  // Undiscounted, an endless episode's return has no scale.
    sampler.reward_discount = std::min(kHighest, *discount);
  }
  const Setting* const limits = resolved_.find("algo.limits");
  const auto is_set = [](const Setting& limit) { return limit.kind != Setting::Kind::kEmpty; };
  // A stored run that has this fault must still open.
  const Setting* const stored_steps = sources_.stored.find("sampler.episode_steps");
  const bool is_stored = sources_.stored.find("algo.limits") != nullptr &&
                         stored_steps != nullptr &&
                         stored_steps->text == text("sampler.episode_steps");
  if (limits != nullptr && std::ranges::any_of(limits->children, is_set) && !is_stored &&
      sampler.episode_steps > 0 && sampler.episode_steps < task_.max_episode_steps) {
    throw InputError(concat("sampler.episode_steps is ", sampler.episode_steps,
                            ", so training could not hold whole episodes to algo.limits; set it to "
                            "0, or shorten the task with env.max_episode_steps"));
  }
}

}  // namespace keel
