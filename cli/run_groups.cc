#include <keel/cli/run_groups.h>

#include <set>

#include <keel/core/text.h>
#include <keel/experiments/config.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

void add_run(std::vector<Group>& groups, const fs::path& run) {
  const fs::path place = canonical(run);
  const std::string name =
      (place.filename().string().starts_with("seed-") ? place.parent_path() : place).filename();
  Setting settings = run_settings(run);
  settings.erase("seed");
  // The keys at the top that a resume may change have the same roles in every config.
  static const Setting kGeneral = Config::preset("trpo", "Pendulum-v1").resolved();
  for (const Setting& option : kGeneral.children) {
    const auto is_varied = [&](char next) {
      return name.find(option.key + next) != std::string::npos;
    };
    if ((option.role == Role::kOperation || option.role == Role::kLength) && !is_varied('=') &&
        !is_varied('.'))
      settings.erase(option.key);
  }
  const auto text = [&](const char* key) {
    return settings.find(key) != nullptr ? settings.find(key)->text : "";
  };
  auto group = std::ranges::find_if(
      groups, [&](const Group& each) { return differences(each.settings, settings).empty(); });
  if (group == groups.end())
    group = groups.insert(group, {settings, text("env.name"), text("algo.name"), name});
  group->runs.push_back(Table::read(run / kProgressFile));
}

std::set<fs::path> runs_within(const fs::path& folder, bool or_deeper) {
  std::set<fs::path> runs;
  std::error_code not_a_folder;
  for (const fs::path& inner : fs::directory_iterator(folder, not_a_folder)) {
    if (holds_run(inner)) {
      runs.insert(inner);
    } else if (or_deeper && inner.filename().string().find('=') != std::string::npos) {
      runs.merge(runs_within(inner, /*or_deeper=*/false));
    }
  }
  return runs;
}

}  // namespace

std::vector<Group> read_groups(const std::vector<std::string>& folders) {
  std::vector<Group> groups;
  std::set<fs::path> seen;
  for (const fs::path folder : folders) {
    std::set<fs::path> inside = runs_within(folder, /*or_deeper=*/true);
    if (inside.empty()) {
      require_run(folder);
      inside.insert(folder);
    }
    for (const fs::path& run : inside) {
      if (seen.insert(canonical(run)).second) add_run(groups, run);
    }
  }
  return groups;
}

Figure::Label legend_for(const Group& group, const std::vector<Group>& groups) {
  std::map<std::string, std::string> differing;
  int alike = 0;
  for (const Group& other : groups) {
    if (other.task != group.task || other.algorithm != group.algorithm) continue;
    ++alike;
    for (const Difference& change : differences(group.settings, other.settings)) {
      if (change.first) differing[change.key] = *change.first;
    }
  }
  std::string detail;
  for (const auto& [key, value] : differing) detail += concat(' ', key, '=', value);
  // A grid's folder has a name that says the same as the keys.
  const bool is_named = alike > 1 && group.name.find('=') == std::string::npos;
  const bool one_task = std::ranges::count(groups, group.task, &Group::task) == std::ssize(groups);
  return {concat(is_named ? group.name : group.algorithm, one_task ? "" : ", " + group.task,
                 group.runs.size() > 1 ? concat(" (", group.runs.size(), " seeds)") : ""),
          detail};
}

}  // namespace keel
