#include <keel/cli/training_loop.h>

#include <array>
#include <cmath>
#include <iostream>

#include <keel/cli/support.h>
#include <keel/core/failure.h>
#include <keel/core/text.h>
#include <keel/experiments/run/alarm_desk.h>
#include <keel/experiments/run/incidents.h>
#include <keel/experiments/run/progress.h>
#include <keel/io/formats/epoch_log.h>
#include <keel/io/formats/tensorboard.h>

namespace keel {
namespace {

const std::vector<std::string> kFirstColumns = {
    "epoch",       "steps", "seconds",          "return_mean", "episode_length_mean",
    "eval_return", "kl",    "memory_allocated", "memory_peak", "rss"};

// Everything that rank 0 writes and shows.
class Recorder {
 public:
  Recorder(const Trainer& trainer, const RunFolder& folder)
      : trainer_(trainer),
        folder_(folder),
        csv_(folder.path() / kProgressFile, kFirstColumns, trainer.epoch()),
        incidents_(csv_.table()),
        events_(folder.path(), trainer.steps() + 1),
        progress_(trainer.steps(), trainer.config().run().total_steps),
        untimed_steps_(trainer.steps()) {
    const Table earlier = csv_.table();
    const std::vector<double> seconds = earlier.numbers("seconds", [](const std::string&) {});
    const std::vector<double> steps = earlier.numbers("steps", [](const std::string&) {});
    for (size_t row = 0; row < seconds.size(); ++row) {
      if (std::isnan(seconds[row] + steps[row])) continue;
      earlier_seconds_ = seconds[row];
      untimed_steps_ = trainer.steps() - std::llround(steps[row]);
    }
  }

  void record(Metrics metrics) {
    metrics.set("seconds", earlier_seconds_ + stopwatch_.seconds());
    static_cast<void>(folder_.path());  // It throws if the folder is gone.
    csv_.append(metrics);
    events_.append(trainer_.steps(), metrics);
    if (!trainer_.refusal().empty()) {
      progress_.note(concat("warning: the update of epoch ", trainer_.epoch(),
                            " was refused: ", trainer_.refusal()));
    }
    for (const std::string& warning : incidents_.add(metrics))
      progress_.note("warning: " + warning);
    progress_.show(metrics);
    seconds_ = metrics["seconds"];
  }

  // The best comes first: a resumed run would not know that it was still to be written.
  void save(const Arrays& state, bool best, bool latest) const {
    csv_.sync();
    if (best) folder_.save_best(state);
    if (latest) folder_.save(state, trainer_.epoch(), trainer_.config().run().checkpoints_kept);
  }

  void report_stop(const std::string& program) {
    progress_.note(concat("Saved epoch ", trainer_.epoch(), ". Continue with: ",
                          shell_quote(program), " resume ", shell_quote(folder_.name())));
  }

  void note(const std::string& line) { progress_.note(line); }

  void summarize(const std::optional<Evaluation>& score, const std::vector<std::string>& memory) {
    // The time of rows that the log had lost before a resume is not known.
    const int64_t timed = trainer_.steps() - untimed_steps_;
    progress_.note(concat(
        "Trained ", with_commas(trainer_.steps()), " steps in ", counted(trainer_.epoch(), "epoch"),
        untimed_steps_ > 0 ? concat(", ", with_commas(timed), " of the steps in ") : " and ",
        format_fixed(seconds_, 1), " s (",
        with_commas(std::llround(static_cast<double>(timed) / seconds_)), " steps/s)"));
    if (score) {
      progress_.note(concat("  return  ", format_fixed(score->return_mean, 1), " ± ",
                            format_fixed(score->return_std, 1), " over ",
                            counted(score->episodes, "episode"), divergence_note(*score)));
    }
    for (const std::string& sentence : incidents_.summary())
      progress_.note("  warning " + sentence);
    for (const std::string& line : memory) progress_.note(line);
    progress_.note(concat("  run     ", folder_.name()));
  }

 private:
  const Trainer& trainer_;
  const RunFolder& folder_;
  double earlier_seconds_ = 0;
  EpochLog csv_;
  Incidents incidents_;
  EventLog events_;
  Progress progress_;
  Stopwatch stopwatch_;
  double seconds_ = 0;
  int64_t untimed_steps_;
};

// By now files have been written, so even bad input is a failure while running.
Metrics run_epoch(Trainer& trainer) {
  const int64_t epoch = trainer.epoch() + 1;
  try {
    return trainer.run_epoch();
  } catch (const MemoryError&) {
    throw;
  } catch (const std::exception& error) {
    throw Error(concat(cause_of(error), " (in epoch ", epoch, ')'));
  }
}

std::string opening_line(const Trainer& trainer, const Collectives& ranks) {
  const Setting& settings = trainer.config().resolved();
  return concat(settings.find("algo.name")->text, " on ", settings.find("env.name")->text,
                ", seed ", trainer.config().run().seed, ", ", trainer.device().str(), ", ",
                ranks.size() > 1 ? concat(ranks.size(), " ranks of ") : "",
                counted(trainer.threads(), "thread"),
                trainer.epoch() > 0 ? concat(", from epoch ", trainer.epoch()) : "", '\n');
}

}  // namespace

ExitStatus run_training(Trainer& trainer, const RunFolder* folder, const Arguments& arguments) {
  const Config::Run& run = trainer.config().run();
  std::optional<Recorder> recorder;
  if (folder != nullptr) {
    recorder.emplace(trainer, *folder);
    std::cerr << opening_line(trainer, arguments.ranks);
  }
  AlarmDesk alarms(trainer, folder, arguments.ranks, arguments.program);
  while (!trainer.finished()) {
    const double best_before = trainer.best_return();
    const Metrics metrics = run_epoch(trainer);
    if (recorder) recorder->record(metrics);

    std::array votes = {stop_requested() ? 1.0 : 0.0, alarms.pending() ? 1.0 : 0.0};
    arguments.ranks.sum(votes);
    using Verdict = AlarmDesk::Verdict;
    const Verdict verdict =
        votes[1] == 0 ? Verdict::kGoOn
                      : alarms.settle([&](const std::string& line) { recorder->note(line); });
    if (verdict == Verdict::kStop) return kMemoryGrew;
    const bool stopping = verdict == Verdict::kSaveAndStop || (votes[0] > 0 && !trainer.finished());
    const bool best = trainer.best_return() > best_before;
    // A refused epoch has learned nothing, and its checkpoint would push out an earlier one.
    const bool due = run.checkpoint_every > 0 && trainer.epoch() % run.checkpoint_every == 0 &&
                     trainer.refusal().empty();
    const bool latest = due || stopping || trainer.finished();
    if (best || latest) {
      const Arrays state = trainer.state();
      if (recorder) recorder->save(state, best, latest);
    }
    if (stopping) {
      if (recorder) recorder->report_stop(arguments.program);
      arguments.ranks.broadcast(
          "");  // mpirun ends the job at the first failure, so none leaves early.
      return verdict == Verdict::kSaveAndStop ? kMemoryGrew : kInterrupted;
    }
  }
  std::optional<Evaluation> score;
  if (run.evaluate_every > 0) score = trainer.evaluate(kFinalEpisodes);
  const std::vector<std::string> memory = alarms.summary();
  if (recorder) recorder->summarize(score, memory);
  return kDone;
}

}  // namespace keel
