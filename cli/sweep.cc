#include <iostream>
#include <thread>

#include <keel/cli/support.h>
#include <keel/core/platform/machine.h>
#include <keel/core/platform/process.h>
#include <keel/core/statistics.h>
#include <keel/core/text.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/stored_policy.h>
#include <keel/experiments/trainer.h>

// Memory counters are process-wide, so each seed gets a process of its own.
namespace keel {
namespace {

namespace fs = std::filesystem;

struct Job {
  int64_t seed;
  fs::path run;
  std::vector<std::string> command{};
  std::unique_ptr<Process> process{};
  std::optional<int> status{};

  [[nodiscard]] fs::path log() const { return fs::path(run) += ".log"; }
};

std::vector<Job> read_seeds(const Arguments& arguments) {
  if (parse_overrides(arguments.overrides).find("seed") != nullptr) {
    throw InputError("a sweep takes its seeds from --seeds; leave seed= out");
  }
  std::vector<Job> jobs;
  for (const std::string& text : arguments.seeds) {
    const int64_t seed = parse_integer(text).value_or(-1);
    if (seed < 0 || std::ranges::find(jobs, seed, &Job::seed) != jobs.end()) {
      throw InputError(concat("--seeds has ", text, "; give different whole numbers, as in 1,2,3"));
    }
    jobs.push_back({seed, fs::path(arguments.out) / concat("seed-", seed)});
  }
  if (jobs.empty()) throw InputError("--seeds is empty; give whole numbers, as in 1,2,3");
  return jobs;
}

std::vector<std::string> command_for(const Job& job, const Config& config, int threads,
                                     const Arguments& arguments) {
  Setting wanted = config.resolved();
  wanted.set("seed", Setting::of(concat(job.seed)));
  wanted.set("threads", Setting::of(concat(threads)));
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
}

// `plot` takes a folder's seeds together, and so will a reader.
void warn_of_other_runs(const std::vector<Job>& jobs, const Config& config,
                        const fs::path& folder) {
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
void warn_of_other_starts(const std::vector<Job>& jobs, const Arguments& arguments) {
  const auto policy_of = [](const fs::path& source) {
    Arrays arrays = exists(source) ? find_checkpoint(source).second.arrays : Arrays();
    std::erase_if(arrays, [](const auto& array) { return !array.first.starts_with("policy/"); });
    return arrays;
  };
  if (std::ranges::all_of(jobs, holds_run, &Job::run)) return;
  const Arrays wanted = policy_of(arguments.init);
  for (const fs::path& run : fs::directory_iterator(arguments.out)) {
    if (!holds_run(run) || policy_of(run / kInitial) == wanted) continue;
    std::cerr << concat("warning: ", arguments.out, " now mixes settings: ", run.string(),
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
      std::cerr << concat("seed ", jobs[next].seed, " started; its log is ",
                          jobs[next].log().string(), '\n');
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

ExitStatus report(const std::vector<Job>& jobs, const Registry& registry) {
  ExitStatus worst = kDone;
  std::vector<double> scores;
  Evaluation all;
  for (const Job& job : jobs) {
    if (job.status != kDone) {
      std::cerr << concat("seed ", job.seed, " failed with status ", job.status.value_or(kFailed),
                          "; see ", job.log().string(), '\n');
      worst = std::max(worst, job.status == kMemoryGrew ? kMemoryGrew : kFailed);
      continue;
    }
    const Evaluation score =
        StoredPolicy::open(job.run, {}, registry)->evaluate({.episodes = kFinalEpisodes});
    scores.push_back(score.return_mean);
    all.episodes += score.episodes;
    all.divergences += score.divergences;
    std::cout << concat("seed ", job.seed, ": ", format_fixed(score.return_mean, 2),
                        divergence_note(score), '\n');
  }
  if (worst != kDone) return worst;  // A mean over the survivors would flatter.
  for (const auto& [name, statistic] :
       {std::pair{"mean", &mean}, std::pair{"interquartile mean", &interquartile_mean}}) {
    const auto [low, high] = bootstrap_interval(scores, statistic);
    std::cout << concat(name, ": ", format_fixed(statistic(scores), 2), " (95% bootstrap interval ",
                        format_fixed(low, 2), " to ", format_fixed(high, 2), ')',
                        divergence_note(all), '\n');
  }
  return kDone;
}

}  // namespace

ExitStatus sweep_command(const Arguments& arguments) {
  const Config config = read_config(arguments);
  std::vector<Job> jobs = read_seeds(arguments);
  // Bad input is refused once, before anything is written.
  if (Trainer trial(config); !arguments.init.empty()) trial.initialize_from(arguments.init);

  const int cores = available_cores();
  const int fitting = std::max(1, cores / std::max(1, config.run().threads));
  const int at_once =
      std::min(arguments.jobs > 0 ? arguments.jobs : fitting, static_cast<int>(jobs.size()));
  const int threads =
      config.run().threads > 0 ? config.run().threads : std::max(1, cores / at_once);
  for (Job& job : jobs) job.command = command_for(job, config, threads, arguments);
  std::error_code error;
  fs::create_directories(arguments.out, error);
  if (error) throw InputError(concat("cannot make ", arguments.out, ": ", error.message()));

  warn_of_other_runs(jobs, config, arguments.out);
  warn_of_other_starts(jobs, arguments);
  const StopSignals signals;
  if (run_all(jobs, at_once)) return report(jobs, arguments.registry);
  for (const Job& job : jobs) {
    if (job.process) job.process->terminate();
  }
  jobs.clear();
  std::cerr << "Stopped. The same command continues the sweep.\n";
  return kInterrupted;
}

}  // namespace keel
