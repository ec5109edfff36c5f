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

std::string markdown(const std::string& title, const std::vector<OptionHelp>& rows,
                     const std::string& prefix = "") {
  std::string text = concat("\n## ", title, "\n\n");
  if (rows.empty()) return text + "No options.\n";
  text += "| Key | Default | Accepts | Meaning |\n|---|---|---|---|\n";
  for (const OptionHelp& row : rows) {
    text += concat("| `", prefix, row.key, "` | ", row.default_value, " | ", row.rule, " | ",
                   row.help, " |\n");
  }
  return text;
}

template <typename Result>
std::string markdown(const char* section, const char* key,
                     const std::vector<Registry::Entry<Result>>& entries) {
  std::string text;
  for (const auto& entry : entries) {
    std::vector<OptionHelp> rows;
    try {
      OptionReader::read({}, [&](OptionReader& reader) { entry.read(reader); }, &rows);
    } catch (const InputError&) {  // NOLINT(bugprone-empty-catch): a user's part may require a key.
    }
    text +=
        markdown(concat('`', section, '.', key, ": ", entry.name, '`'), rows, concat(section, '.'));
    if (!entry.other_defaults.empty())
      text += concat("\nIt has other defaults for `", entry.other_defaults, "`.\n");
  }
  return text;
}

std::string reference(const Registry& registry) {
  std::vector<OptionHelp> general = common_options(registry);
  std::erase_if(general, [](const OptionHelp& row) {
    return row.key.starts_with("algo.") || row.key.starts_with("policy.") ||
           row.key.starts_with("value_function.");
  });
  return concat(
      "# Options\n\n`keel list --options` writes this page. Commands, files, C++ and Python all "
      "start from these "
      "defaults,\nwith the [task's preset](../experiments/presets.yaml) over them if it has one. "
      "Only `algo.name` and "
      "`env.name` are required.\n",
      markdown("Every run", general), markdown("algo", "name", registry.algorithms()),
      markdown("policy", "type", registry.policies()),
      markdown("value_function", "type", registry.value_functions()),
      markdown("env", "name", registry.tasks()));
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
