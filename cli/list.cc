#include <iostream>

#include <keel/cli/support.h>
#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/presets.h>

namespace keel {
namespace {

std::string padded(std::string text, size_t width) {
  text.resize(std::max(width, text.size() + 1), ' ');
  return text;
}

// The options of a TRPO run on the default models, less those of its task.
std::vector<OptionHelp> common_options(const Registry& registry) {
  std::vector<OptionHelp> rows;
  const Config config(read_sources({"trpo", "Pendulum-v1"}, {}), registry, &rows);
  std::erase_if(rows, [](const OptionHelp& row) { return row.key.starts_with("env."); });
  return rows;
}

std::string heading(const std::string& title) {
  return concat("\n## ", title, "\n\n| Key | Default | Accepts | Meaning |\n|---|---|---|---|\n");
}

std::string markdown(const OptionHelp& row) {
  return concat("| `", row.key, "` | ", row.default_value, " | ", row.rule, " | ", row.help,
                " |\n");
}

// One option of a section, with the parts that have each of its defaults.
struct SharedOption {
  using Default = std::pair<std::string, std::vector<std::string>>;

  OptionHelp row;
  std::vector<Default> defaults{};

  void add(const std::string& value, const std::string& part) {
    auto same = std::ranges::find(defaults, value, &Default::first);
    if (same == defaults.end()) same = defaults.insert(same, {value, {}});
    same->second.push_back(part);
  }
};

template <typename Result>
std::vector<SharedOption> options_of(const std::vector<Registry::Entry<Result>>& entries) {
  std::vector<SharedOption> options;
  for (const auto& entry : entries) {
    std::vector<OptionHelp> rows;
    try {
      OptionReader::read({}, [&](OptionReader& reader) { entry.read(reader); }, &rows);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a user's part may require a key.
    }
    for (const OptionHelp& row : rows) {
      auto same = std::ranges::find_if(options, [&](const SharedOption& other) {
        return other.row.key == row.key && other.row.rule == row.rule && other.row.help == row.help;
      });
      if (same == options.end()) same = options.insert(same, {row});
      same->add(row.default_value, entry.name);
    }
  }
  return options;
}

template <typename Result>
std::string markdown(const char* title, const char* section,
                     const std::vector<Registry::Entry<Result>>& entries) {
  std::string text = heading(title);
  for (const auto& [row, defaults] : options_of(entries)) {
    std::vector<std::string> cells;
    for (const auto& [value, parts] : defaults) {
      const bool is_everywhere = entries.size() > 1 && parts.size() == entries.size();
      cells.push_back(is_everywhere ? value : concat(value, " (", join(parts), ')'));
    }
    text += markdown({concat(section, '.', row.key), join(cells, "; "), row.rule, row.help});
  }
  for (const auto& entry : entries) {
    if (!entry.other_defaults.empty())
      text += concat("\n`", entry.name, "` also sets `", entry.other_defaults, "`.\n");
  }
  return text;
}

std::string reference(const Registry& registry) {
  std::string text = R"(# Options

`keel list --options` writes this page. Commands, files, C++ and Python all start from these defaults,
with the [task's preset](../experiments/presets.yaml) over them if it has one.
`algo.name` is required, and so is `env.name` or a robot's `env.model`. [Python tasks](python.md#tasks) and
[robots](robot-reference.md) have further keys.
Brackets after a default name the algorithms, models or tasks that take the option. With none, all of them do.
)";
  text += heading("Every run");
  for (const OptionHelp& row : common_options(registry)) {
    const bool is_of_a_part = row.key.starts_with("algo.") || row.key.starts_with("policy.") ||
                              row.key.starts_with("value_function.");
    if (!is_of_a_part) text += markdown(row);
  }
  return concat(text, markdown("Algorithms, by `algo.name`", "algo", registry.algorithms()),
                markdown("Policies, by `policy.type`", "policy", registry.policies()),
                markdown("Value functions, by `value_function.type`", "value_function",
                         registry.value_functions()),
                markdown("Tasks, by `env.name`", "env", registry.tasks()));
}

template <typename Result>
std::string listing(const char* title, const std::vector<Registry::Entry<Result>>& entries) {
  std::string text = concat(title, '\n');
  for (const auto& entry : entries) text += concat("  ", padded(entry.name, 28), entry.help, '\n');
  return text;
}

}  // namespace

std::string common_options_text(const Registry& registry) {
  std::string text =
      "Options, as key=value, with their defaults before any preset. These are TRPO's;\n"
      "`keel list --options` has every algorithm's and task's.\n";
  for (const OptionHelp& row : common_options(registry)) {
    text += concat("  ", padded(concat(row.key, '=', row.default_value), 40), row.help, '\n');
  }
  return text;
}

ExitStatus list_command(const Arguments& arguments) {
  if (!arguments.words.empty() || !arguments.overrides.empty()) {
    throw InputError("list takes only --options");
  }
  const Registry& registry = arguments.registry;
  if (arguments.options) {
    std::cout << reference(registry);
    return kDone;
  }
  std::cout << listing("Algorithms", registry.algorithms()) << listing("Tasks", registry.tasks())
            << listing("Policies (policy.type)", registry.policies())
            << listing("Value functions (value_function.type)", registry.value_functions())
            << "Presets of their own (every other pair runs on the defaults)\n";
  for (const auto& algorithm : registry.algorithms()) {
    const std::vector<std::string> tasks = tuned_tasks(algorithm.name);
    if (!tasks.empty()) std::cout << concat("  ", padded(algorithm.name, 6), join(tasks), '\n');
  }
  return kDone;
}

}  // namespace keel
