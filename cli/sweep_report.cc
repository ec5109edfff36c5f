#include <keel/cli/sweep_report.h>

#include <nlohmann/json.hpp>

#include <cmath>

#include <keel/core/statistics.h>
#include <keel/core/text.h>
#include <keel/experiments/run/run_log.h>

namespace keel {
namespace {

// Over the seeds that finished.
// NaN if the setting has none for this cost/NAME or cost_share/NAME.
double limit_of(const SettingResult& result, const std::string& column) {
  const Setting* const limit =
      result.point.config.resolved().find("algo.limits." + column.substr(column.find('/') + 1));
  if (limit == nullptr || limit->text.ends_with('%') != column.starts_with("cost_share/"))
    return kMissing;
  const std::string number = limit->text.substr(0, limit->text.find_last_not_of(" %") + 1);
  return parse_number(number).value_or(kMissing) / (number == limit->text ? 1 : 100);
}

bool is_shown(const SettingResult& result, const std::string& column) {
  return column.starts_with("cost/") ||
         (column.starts_with("cost_share/") && !std::isnan(limit_of(result, column)));
}

struct SeedSummary {
  std::vector<double> returns;
  Evaluation all;  // Its channels are the costs' means.
  int64_t failures = 0;

  explicit SeedSummary(const SettingResult& result) {
    std::map<std::string, std::vector<double>> costs;
    for (const auto& [seed, status, score] : result.seeds) {
      failures += status != kDone ? 1 : 0;
      if (status != kDone) continue;
      returns.push_back(score.return_mean);
      all.episodes += score.episodes;
      all.divergences += score.divergences;
      for (const auto& [name, sum] : score.channels) {
        if (is_shown(result, name)) costs[name].push_back(sum);
      }
    }
    for (const auto& [name, sums] : costs) all.channels.set(name, mean(sums));
  }
};

std::string cost_text(const SettingResult& result, const std::string& column, double sum) {
  const double limit = limit_of(result, column);
  return format_fixed(sum, column.starts_with("cost/") ? 2 : 4) +
         (sum > limit ? concat(" (above ", limit, ')') : "");
}

std::string cost_note(const SettingResult& result, const Evaluation& score) {
  std::string text;
  for (const auto& [name, sum] : score.channels) {
    if (is_shown(result, name)) text += concat(", ", name, ' ', cost_text(result, name, sum));
  }
  return text;
}

std::string seed_lines(const SettingResult& result) {
  std::string text;
  for (const auto& [seed, status, score] : result.seeds) {
    if (status != kDone) continue;
    text += concat("seed ", seed, ": ", format_fixed(score.return_mean, 2),
                   cost_note(result, score), divergence_note(score), '\n');
  }
  const SeedSummary summary(result);
  if (summary.failures > 0) return text;
  for (const auto& [name, statistic] :
       {std::pair{"mean", &mean}, std::pair{"interquartile mean", &interquartile_mean}}) {
    const auto [low, high] = bootstrap_interval(summary.returns, statistic);
    text += concat(name, ": ", format_fixed(statistic(summary.returns), 2),
                   " (95% bootstrap interval ", format_fixed(low, 2), " to ", format_fixed(high, 2),
                   ')', statistic == &mean ? cost_note(result, summary.all) : "",
                   divergence_note(summary.all), '\n');
  }
  return text;
}

std::string settings_table(const std::vector<SettingResult>& results) {
  Metrics costs;
  for (const SettingResult& result : results) costs.merge(SeedSummary(result).all.channels);
  std::vector<std::vector<std::string>> rows = {{"setting", "mean return", "95% interval"}};
  for (const auto& [name, sum] : costs) rows[0].push_back(name);
  std::string notes;
  for (const SettingResult& result : results) {
    const SeedSummary summary(result);
    const std::string setting = join(result.point.values, " ");
    if (summary.failures > 0) {
      rows.push_back({setting, concat(summary.failures, " of ", result.seeds.size(), " failed")});
      continue;
    }
    const auto [low, high] = bootstrap_interval(summary.returns, mean);
    rows.push_back({setting, format_fixed(mean(summary.returns), 2),
                    concat(format_fixed(low, 2), " to ", format_fixed(high, 2))});
    for (const auto& cost : costs) {
      const double sum = summary.all.channels[cost.first];
      rows.back().push_back(std::isnan(sum) ? "-" : cost_text(result, cost.first, sum));
    }
    if (summary.all.divergences > 0) notes += concat(setting, divergence_note(summary.all), '\n');
  }
  return format_table(rows) + notes;
}

nlohmann::ordered_json setting_json(const SettingResult& result) {
  using Json = nlohmann::ordered_json;
  Json entry = {{"values", Json::object()}, {"folder", result.point.folder.string()}};
  for (const std::string& value : result.point.values) {
    const size_t equals = value.find('=');
    const Json typed = Json::parse(value.substr(equals + 1), nullptr, /*allow_exceptions=*/false);
    entry["values"][value.substr(0, equals)] =
        typed.is_discarded() ? Json(value.substr(equals + 1)) : typed;
  }
  const SeedSummary summary(result);
  entry["failures"] = summary.failures;
  if (summary.failures == 0) {
    entry["return_mean"] = mean(summary.returns);
    entry["return_interval"] = bootstrap_interval(summary.returns, mean);
    for (const auto& [name, sum] : summary.all.channels) {
      entry[name] = sum;
      entry["limit" + name.substr(4)] = limit_of(result, name);
    }
  }
  for (const auto& [seed, status, score] : result.seeds) {
    Json& run = entry["seeds"].emplace_back(Json{{"seed", seed}, {"status", status}});
    if (status != kDone) continue;
    run["return_mean"] = score.return_mean;
    run["divergences"] = score.divergences;
    for (const auto& [name, sum] : score.channels) run[name] = sum;
  }
  return entry;
}

}  // namespace

std::string sweep_text(const std::vector<SettingResult>& results) {
  return results[0].point.values.empty() ? seed_lines(results[0]) : settings_table(results);
}

std::string sweep_json(const std::vector<SettingResult>& results) {
  nlohmann::ordered_json all;
  for (const SettingResult& result : results) all["settings"].push_back(setting_json(result));
  return all.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace) + '\n';
}

}  // namespace keel
