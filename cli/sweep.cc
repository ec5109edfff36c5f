#include <iostream>
#include <thread>

#include <keel/cli/support.h>
#include <keel/cli/sweep_report.h>
#include <keel/core/platform/machine.h>
#include <keel/core/platform/process.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/model_option.h>
#include <keel/experiments/run/compatibility.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/stored_policy.h>
#include <keel/experiments/warm_start.h>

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

std::vector<std::string> command_for(const Job& job, int threads, const Arguments& arguments) {
  Setting wanted = job.point->config.resolved();
  wanted.set("seed", Setting::of(concat(job.seed)));
  if (job.point->config.run().threads == 0) wanted.set("threads", Setting::of(concat(threads)));
  std::vector<std::string> command = arguments.self;
  if (holds_run(job.run)) {
    // It may be trusted, because it has been compared with what the user asked for.
    command.insert(command.end(), {"resume", absolute(job.run), "--trust"});
    if (has_model(wanted)) wanted.erase("env.model");  // It has its own copy.
  } else {
    command.insert(command.end(), {"train", wanted.find("algo.name")->text,
                                   wanted.find("env.name")->text, "--out", absolute(job.run)});
    if (!arguments.init.empty())
      command.insert(command.end(), {"--init", absolute(find_checkpoint(arguments.init).first)});
  }
  // Every value is spelt out, since the user may edit the config's file before a seed starts.
  for (const Setting& value : wanted.children) {
    command.push_back(concat(value.key, '=',
                             value.kind == Setting::Kind::kMap ? to_flow_yaml(value) : value.text));
  }
  return command;
}

// A folder's seeds are scored and plotted together, so all must have had the same settings.
void require_same_setting(const fs::path& run, const Config& wanted, const fs::path& init) {
  const Setting stored = run_settings(run);
  for (const Difference& change :
       differences(wanted.resolved(), stored_config(stored, wanted).resolved())) {
    if (change.role == Role::kOperation || change.key == "seed" || change.key == "total_steps")
      continue;
    throw InputError(concat(change.describe(run.string()),
                            "; choose another --out, or to go on with its settings, sweep ",
                            (run / kConfigFile).string()));
  }
  if (has_model(stored) &&
      stored.find("env.model_checksum")->text != wanted.resolved().find("env.model_checksum")->text)
    throw InputError(run.string() + " had another model; choose another --out");
  if (!started_from(run, init))
    throw InputError(run.string() + " had another --init; choose another --out");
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
      result.score =
          StoredPolicy::open(job.run, {}, arguments.registry, /*trusted=*/true)->evaluate(request);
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
    std::error_code none_yet;
    for (const fs::path& run : fs::directory_iterator(point.folder, none_yet)) {
      if (holds_run(run)) require_same_setting(run, point.config, arguments.init);
    }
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
