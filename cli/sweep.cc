#include <iostream>
#include <thread>

#include <keel/cli/support.h>
#include <keel/cli/sweep_report.h>
#include <keel/core/platform/machine.h>
#include <keel/core/platform/process.h>
#include <keel/core/text.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/stored_policy.h>

// Memory counters are process-wide, so each run gets a process of its own.
namespace keel {
namespace {

namespace fs = std::filesystem;

struct Job {
  const GridPoint* point;
  int64_t seed;
  fs::path run;
  std::vector<std::string> command{};
  std::unique_ptr<Process> process{};
  std::optional<int> status{};

  [[nodiscard]] fs::path log() const { return fs::path(run) += ".log"; }
  [[nodiscard]] std::string name() const {
    return concat("seed ", seed, point->values.empty() ? "" : " of " + join(point->values, " "));
  }
};

std::vector<int64_t> read_seeds(const Arguments& arguments) {
  if (parse_overrides(arguments.overrides).find("seed") != nullptr) {
    throw InputError("a sweep takes its seeds from --seeds; leave seed= out");
  }
  std::vector<int64_t> seeds;
  for (const std::string& text : arguments.seeds) {
    const int64_t seed = parse_integer(text).value_or(-1);
    if (seed < 0 || std::ranges::count(seeds, seed) > 0) {
      throw InputError(concat("--seeds has ", text, "; give different whole numbers, as in 1,2,3"));
    }
    seeds.push_back(seed);
  }
  if (seeds.empty()) throw InputError("--seeds is empty; give whole numbers, as in 1,2,3");
  return seeds;
}

std::vector<std::string> command_for(const Job& job, int threads, const Arguments& arguments) try {
  Setting wanted = job.point->config.resolved();
  wanted.set("seed", Setting::of(concat(job.seed)));
  if (job.point->config.run().threads == 0) wanted.set("threads", Setting::of(concat(threads)));
  std::vector<std::string> command = arguments.self;
  const bool resumes = holds_run(job.run);
  if (resumes) {
    require_same_run(Config(run_settings(job.run), arguments.registry).resolved(), wanted);
    command.insert(command.end(), {"resume", absolute(job.run)});
  } else {
    command.insert(command.end(), {"train", wanted.find("algo.name")->text,
                                   wanted.find("env.name")->text, "--out", absolute(job.run)});
    if (!arguments.init.empty())
      command.insert(command.end(), {"--init", absolute(find_checkpoint(arguments.init).first)});
  }
  // Every value is spelt out, since the user may edit the config's file before a seed starts.
  for (const Setting& value : wanted.children) {
    if (resumes && !is_within(value.key, kResumableKeys)) continue;
    command.push_back(concat(value.key, '=',
                             value.kind == Setting::Kind::kMap ? to_flow_yaml(value) : value.text));
  }
  return command;
} catch (const InputError& error) {
  throw InputError(concat(job.run.string(), ": ", error.what()));
}

// `plot` takes a folder's seeds together, and so will a reader.
void warn_of_other_runs(const std::vector<Job>& jobs, const GridPoint& point) {
  const auto& [values, config, folder] = point;
  const auto matters = [](const std::string& key) {
    return key == "total_steps" ||
           (key != "seed" && key != "env.model" && !is_within(key, kResumableKeys));
  };
  for (const fs::path& run : fs::directory_iterator(folder)) {
    if (!holds_run(run) || std::ranges::count(jobs, run, &Job::run) > 0) continue;
    if (const auto change = find_difference(config.resolved(), run_settings(run), matters)) {
      std::cerr << concat("warning: ", folder.string(),
                          " now mixes settings: ", change->describe(run.string()), '\n');
      return;
    }
  }
}

// A config does not say which weights a run started from.
void warn_of_other_starts(const std::vector<Job>& jobs, const fs::path& folder,
                          const fs::path& init) {
  const auto policy_of = [](const fs::path& source) {
    Arrays arrays = exists(source) ? find_checkpoint(source).second.arrays : Arrays();
    std::erase_if(arrays, [](const auto& array) { return !array.first.starts_with("policy/"); });
    return arrays;
  };
  if (std::ranges::all_of(jobs, holds_run, &Job::run)) return;
  const Arrays wanted = policy_of(init);
  for (const fs::path& run : fs::directory_iterator(folder)) {
    if (!holds_run(run) || policy_of(run / kInitial) == wanted) continue;
    std::cerr << concat("warning: ", folder.string(), " now mixes settings: ", run.string(),
                        " had another --init\n");
    return;
  }
}

// Returns false if a signal cut it short. Destroying a job asks its process to save and stop.
bool run_all(std::vector<Job>& jobs, int at_once) {
  size_t next = 0;
  for (int running = 0; running > 0 || next < jobs.size();) {
    if (StopSignals::requested()) return false;
    for (; running < at_once && next < jobs.size(); ++running, ++next) {
      jobs[next].process = std::make_unique<Process>(jobs[next].command, jobs[next].log());
      std::cerr << concat(jobs[next].name(), " started; its log is ", jobs[next].log().string(),
                          '\n');
    }
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    for (Job& job : jobs) {
      if (!job.process || job.status) continue;
      job.status = job.process->poll();
      running -= job.status ? 1 : 0;
    }
  }
  return !StopSignals::requested();
}

ExitStatus report(const std::vector<Job>& jobs, const Arguments& arguments) {
  const Evaluator::Request request{
      .episodes = arguments.episodes > 0 ? arguments.episodes : kFinalEpisodes,
      .stochastic = arguments.stochastic};
  ExitStatus worst = kDone;
  std::vector<SettingResult> results;
  for (const Job& job : jobs) {
    if (results.empty() || &results.back().point != job.point) results.push_back({*job.point});
    SeedResult result{job.seed, job.status.value_or(kFailed)};
    if (result.status == kDone) {
      result.score = StoredPolicy::open(job.run, {}, arguments.registry)->evaluate(request);
    } else {
      std::cerr << concat(job.name(), " failed with status ", result.status, "; see ",
                          job.log().string(), '\n');
      worst = std::max(worst, result.status == kMemoryGrew ? kMemoryGrew : kFailed);
    }
    results.back().seeds.push_back(result);
  }
  std::cout << (arguments.json ? sweep_json(results) : sweep_text(results));
  return worst;
}

}  // namespace

ExitStatus sweep_command(const Arguments& arguments) {
  // Bad input is refused before anything is written.
  const std::vector<int64_t> seeds = read_seeds(arguments);
  const std::vector<GridPoint> points = read_grid(arguments);
  std::vector<Job> jobs;
  int widest = 1;
  for (const GridPoint& point : points) {
    widest = std::max(widest, point.config.run().threads);
    for (const int64_t seed : seeds)
      jobs.push_back({&point, seed, point.folder / concat("seed-", seed)});
  }
  const int cores = available_cores();
  const int at_once = std::min(arguments.jobs > 0 ? arguments.jobs : std::max(1, cores / widest),
                               static_cast<int>(jobs.size()));
  for (Job& job : jobs) job.command = command_for(job, std::max(1, cores / at_once), arguments);

  for (const GridPoint& point : points) {
    std::error_code error;
    fs::create_directories(point.folder, error);
    if (error)
      throw InputError(concat("cannot make ", point.folder.string(), ": ", error.message()));
    warn_of_other_runs(jobs, point);
    warn_of_other_starts(jobs, point.folder, arguments.init);
  }
  const StopSignals signals;
  if (run_all(jobs, at_once)) return report(jobs, arguments);
  for (const Job& job : jobs) {
    if (job.process) job.process->terminate();
  }
  jobs.clear();
  std::cerr << "Stopped. The same command continues the sweep.\n";
  return kInterrupted;
}

}  // namespace keel
