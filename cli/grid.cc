#include <keel/cli/grid.h>

#include <iomanip>
#include <sstream>

#include <keel/cli/support.h>
#include <keel/core/checksum.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/trainer.h>

namespace keel {
namespace {

constexpr size_t kMostCombinations = 1000;

// "KEY=A,B" as "KEY=A" and "KEY=B". The values are a YAML list without its brackets.
Config::Overrides read_axis(const std::string& key, const std::string& flag) {
  const std::string list = flag.substr(std::min(flag.size(), key.size() + 1));
  const std::string fault =
      concat("--grid is ", flag, "; write KEY=A,B, as in algo.max_kl=0.01,0.02");
  if (key.empty() || concat(',', list).find(",,") != std::string::npos) throw InputError(fault);
  const Setting parsed = parse_overrides({concat(key, "=[", list, ']')});
  if (parsed.find(key)->children.empty()) throw InputError(fault);
  Config::Overrides choices;
  for (const Setting& value : parsed.find(key)->children) {
    const bool is_plain = value.kind == Setting::Kind::kText && value.tag.empty();
    choices.push_back(concat(key, '=', is_plain ? value.text : to_flow_yaml(value)));
  }
  return choices;
}

std::vector<Config::Overrides> combinations(const Arguments& arguments) {
  const auto key_of = [](const std::string& text) { return text.substr(0, text.find('=')); };
  std::vector<std::string> taken(arguments.overrides.size());
  std::ranges::transform(arguments.overrides, taken.begin(), key_of);
  std::vector<Config::Overrides> all = {{}};
  for (const std::string& flag : arguments.grid) {
    const std::string key = key_of(flag);
    if (key == "seed") throw InputError("a sweep takes its seeds from --seeds, not from --grid");
    if (std::ranges::count(taken, key) > 0)
      throw InputError(concat(key, " is given twice; put all its values in one --grid"));
    taken.push_back(key);
    const Config::Overrides choices = read_axis(key, flag);
    if (all.size() * choices.size() > kMostCombinations) {
      throw InputError(concat("the grid has over ", with_commas(kMostCombinations),
                              " combinations, which is the limit"));
    }
    for (const Config::Overrides& before : std::exchange(all, {})) {
      for (const std::string& choice : choices) all.emplace_back(before).push_back(choice);
    }
  }
  return all;
}

// It depends only on the values, so a grid that is reordered or extended finds its earlier runs.
std::string folder_name(Config::Overrides values) {
  constexpr size_t kLongestName = 200;
  constexpr std::string_view kSafeLetters =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789._+-=,[]";
  for (std::string& value : values) {
    const size_t start = value.find('=') + 1;
    if (const auto number = parse_number(value.substr(start)))
      value = concat(value.substr(0, start), *number);
  }
  std::ranges::sort(values);
  const std::string text = replace_all(join(values), ", ", ",");
  std::ostringstream name;
  name << std::hex << std::uppercase << std::setfill('0');
  for (const char letter : text) {
    if (kSafeLetters.find(letter) != std::string::npos) {
      name << letter;
    } else {
      name << '%' << std::setw(2) << int{static_cast<unsigned char>(letter)};
    }
  }
  if (name.view().size() <= kLongestName) return name.str();
  return concat(name.view().substr(0, kLongestName), '-', crc32c(text));
}

GridPoint checked_point(Arguments arguments, const Config::Overrides& values) try {
  arguments.overrides.insert(arguments.overrides.end(), values.begin(), values.end());
  GridPoint point{values, read_config(arguments), arguments.out};
  if (!values.empty()) point.folder /= folder_name(values);
  if (Trainer trial(point.config); !arguments.init.empty()) trial.initialize_from(arguments.init);
  return point;
} catch (const InputError& error) {
  if (values.empty()) throw;
  throw InputError(concat("with ", join(values, " "), ": ", error.what()));
}

}  // namespace

std::vector<GridPoint> read_grid(const Arguments& arguments) {
  std::vector<GridPoint> points;
  std::map<std::string, std::string> seen;
  for (const Config::Overrides& values : combinations(arguments)) {
    points.push_back(checked_point(arguments, values));
    const auto [other, is_new] =
        seen.emplace(to_flow_yaml(points.back().config.resolved()), join(values, " "));
    if (!is_new) {
      throw InputError(concat("the grid has the same settings twice: ", other->second, " and ",
                              join(values, " ")));
    }
  }
  return points;
}

}  // namespace keel
