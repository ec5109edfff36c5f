#include <cmath>
#include <iostream>
#include <set>

#include <keel/cli/run_groups.h>
#include <keel/cli/support.h>
#include <keel/core/platform/files.h>
#include <keel/core/statistics.h>
#include <keel/core/text.h>
#include <keel/experiments/run/stored_run.h>

namespace keel {
namespace {

// Each run is averaged within bins of x. The curve is the mean over runs, and the band their range.
Figure::Curve summarize(const Group& group, size_t series, const char* x_name,
                        const std::string& y_name, double y_unit = 1) {
  constexpr double kBins = 100;
  double last = 1;
  for (const Table& run : group.runs) {
    for (const double x : run.numbers(x_name)) last = std::max(last, x);
  }
  std::map<double, std::pair<std::vector<double>, std::vector<double>>> bins;
  for (const Table& run : group.runs) {
    std::map<double, std::pair<std::vector<double>, std::vector<double>>> own;
    const std::vector<double> xs = run.numbers(x_name);
    const std::vector<double> ys = run.numbers(y_name);
    for (size_t i = 0; i < xs.size(); ++i) {
      if (!std::isfinite(xs[i] + ys[i])) continue;
      auto& [bin_xs, bin_ys] = own[std::ceil(xs[i] / last * kBins)];
      bin_xs.push_back(xs[i]);
      bin_ys.push_back(ys[i] / y_unit);
    }
    for (const auto& [bin, values] : own) {
      bins[bin].first.push_back(mean(values.first));
      bins[bin].second.push_back(mean(values.second));
    }
  }
  Figure::Curve curve{series, {}};
  for (const auto& [bin, values] : bins) {
    const auto [low, high] = std::ranges::minmax(values.second);
    curve.points.push_back({mean(values.first), mean(values.second), low, high});
  }
  return curve;
}

// Leaves out the runs that lack the column, as those from an earlier Keel may.
void add_curve(Figure::Panel& panel, Group group, size_t series, const char* x_name,
               const std::string& y_name, double y_unit = 1) {
  std::erase_if(group.runs,
                [&](const Table& run) { return run.find(y_name) == run.columns.size(); });
  Figure::Curve curve = summarize(group, series, x_name, y_name, y_unit);
  if (!curve.points.empty()) panel.curves.push_back(std::move(curve));
}

void add_limit(Figure::Panel& panel, const Group& group, const std::string& column) {
  if (!column.starts_with("cost/") && !column.starts_with("cost_share/")) return;
  const std::string name = "limit" + column.substr(4);
  const Table& run = group.runs.front();
  if (run.find(name) == run.columns.size()) return;
  for (const double limit : run.numbers(name)) {
    if (std::isfinite(limit)) panel.limits.insert(limit);
  }
}

std::vector<Figure::Panel> channel_panels(const std::vector<Group>& groups) {
  std::set<std::string> names;
  for (const Group& group : groups) {
    for (const Table& run : group.runs) names.insert(run.columns.begin(), run.columns.end());
  }
  std::vector<Figure::Panel> panels;
  for (const std::string& name : names) {
    const bool is_share = name.starts_with("cost_share/");
    if (!is_share && !name.starts_with("cost/") && !name.starts_with("info/") &&
        !name.starts_with("reward/"))
      continue;
    Figure::Panel panel{name, "Environment steps", is_share ? "Share of steps" : "Sum per episode"};
    for (size_t i = 0; i < groups.size(); ++i) {
      add_curve(panel, groups[i], i, "steps", name);
      add_limit(panel, groups[i], name);
    }
    if (!panel.curves.empty()) panels.push_back(std::move(panel));
  }
  return panels;
}

}  // namespace

ExitStatus plot_command(const Arguments& arguments) {
  if (!arguments.overrides.empty()) require_run(arguments.overrides.front());
  if (arguments.words.empty()) throw InputError("name at least one run, or a sweep's folder");
  if (!lowercase(arguments.out).ends_with(".svg")) {
    throw InputError(concat("plot writes SVG, so --out must end in .svg, unlike ", arguments.out));
  }
  require_output_file(arguments.out);
  const std::vector<Group> groups = read_groups(arguments.words);
  const std::map<std::string, std::string> labels = {{"return_mean", "Training return"},
                                                     {"eval_return", "Evaluation return"}};
  const std::string& metric = arguments.metric;

  Figure figure;
  bool has_values = false;
  Figure::Panel memory{"Tensor memory", "Epoch", "KiB allocated", {}, true};
  Figure::Panel heap{"Heap", "Epoch", "MiB in use", {}, true};
  for (const Group& group : groups) {
    auto panel = std::ranges::find(figure.panels, group.task, &Figure::Panel::title);
    if (panel == figure.panels.end()) {
      panel = figure.panels.insert(panel, {group.task, "Environment steps",
                                           labels.contains(metric) ? labels.at(metric) : metric});
    }
    panel->curves.push_back(summarize(group, figure.legend.size(), "steps", metric));
    add_limit(*panel, group, metric);
    if (panel->curves.back().points.empty()) {
      std::cerr << concat("warning: ", group.name, " has no values of ", metric, '\n');
    } else {
      has_values = true;
    }
    memory.curves.push_back(
        summarize(group, figure.legend.size(), "epoch", "memory_allocated", 1024));
    add_curve(heap, group, figure.legend.size(), "epoch", "heap", 1 << 20);
    figure.legend.push_back(legend_for(group, groups));
  }
  if (!has_values) throw InputError(concat("no run has a value of ", metric, " to plot"));
  if (figure.panels.size() == 1 && metric == "return_mean") {
    std::ranges::copy(channel_panels(groups), std::back_inserter(figure.panels));
  }
  figure.panels.push_back(memory);
  if (!heap.curves.empty()) figure.panels.push_back(heap);
  write_atomically(arguments.out, figure.svg());
  std::cerr << "Wrote " << arguments.out << '\n';
  return kDone;
}

}  // namespace keel
