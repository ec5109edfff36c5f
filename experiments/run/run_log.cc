#include <keel/experiments/run/run_log.h>

#include <cmath>

#include <keel/core/text.h>
#include <keel/core/warnings.h>

namespace keel {
namespace {

const std::vector<std::string> kFirstColumns = {
    "epoch",       "steps", "seconds",          "return_mean", "episode_length_mean",
    "eval_return", "kl",    "memory_allocated", "memory_peak", "rss"};

std::string opening_line(const Trainer& trainer) {
  const Setting& settings = trainer.config().resolved();
  const int ranks = trainer.ranks().size();
  return concat(settings.find("algo.name")->text, " on ", settings.find("env.name")->text,
                ", seed ", trainer.config().run().seed, ", ", trainer.device().str(), ", ",
                ranks > 1 ? concat(ranks, " ranks of ") : "", counted(trainer.threads(), "thread"),
                trainer.epoch() > 0 ? concat(", from epoch ", trainer.epoch()) : "");
}

std::string cost_line(const std::string& name, const Evaluation& score, const Metrics& limits) {
  const bool is_share = !std::isnan(limits["limit_share/" + name]);
  const double limit = limits[(is_share ? "limit_share/" : "limit/") + name];
  const double cost = score.channels[(is_share ? "cost_share/" : "cost/") + name];
  const std::string verdict = concat(cost > limit ? ": above" : ": within", " its limit of ",
                                     is_share ? format_fixed(100 * limit, 2) + '%' : concat(limit));
  const double trained = limits[(is_share ? "cost_share/" : "cost_estimate/") + name];
  if (trained > limit && cost <= limit) {
    warn(concat("with its action noise, the policy was above the limit on ", name,
                " in the last epoch, at ", format_fixed(trained * (is_share ? 100 : 1), 2),
                is_share ? "%" : ""));
  }
  return concat("  cost    ", name, ' ', score.describe_cost(name),
                std::isnan(limit) ? "" : verdict);
}

}  // namespace

std::string divergence_note(const Evaluation& score) {
  if (score.divergences == 0) return "";
  return concat("; ", with_commas(score.divergences), " of ", counted(score.episodes, "episode"),
                " diverged, so the score is not to be trusted");
}

RunLog::RunLog(const Trainer& trainer, const RunFolder& folder, bool quiet)
    : trainer_(trainer),
      folder_(folder),
      quiet_(quiet),
      csv_(folder.path() / kProgressFile, kFirstColumns, trainer.epoch()),
      warnings_(csv_.table()),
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
  tell(opening_line(trainer));
}

void RunLog::record(Metrics& metrics) {
  seconds_ = earlier_seconds_ + stopwatch_.seconds();
  metrics.set("seconds", seconds_);
  static_cast<void>(folder_.path());  // It throws if the folder is gone.
  csv_.append(metrics);
  for (const auto& [name, value] : metrics) {
    for (const char* const kind : {"limit/", "limit_share/", "cost_share/", "cost_estimate/"}) {
      if (name.starts_with(kind)) limits_.set(name, value);
    }
  }
  events_.append(trainer_.steps(), metrics);
  if (!trainer_.refusal().empty()) {
    warn(concat("the update of epoch ", trainer_.epoch(), " was refused: ", trainer_.refusal()));
  }
  for (const std::string& warning : warnings_.add(metrics)) warn(warning);
  if (!quiet_) progress_.show(metrics);
}

void RunLog::warn(const std::string& message) {
  progress_.end_line();
  keel::warn(message);
}

void RunLog::tell(const std::string& line) {
  if (!quiet_) progress_.note(line);
}

void RunLog::summarize(const std::optional<Evaluation>& score,
                       const std::vector<std::string>& memory) {
  const int64_t timed = trainer_.steps() - untimed_steps_;
  tell(concat("Trained ", with_commas(trainer_.steps()), " steps in ",
              counted(trainer_.epoch(), "epoch"),
              untimed_steps_ > 0 ? concat(", ", with_commas(timed), " of the steps in ") : " and ",
              format_fixed(seconds_, 1), " s (",
              with_commas(std::llround(static_cast<double>(timed) / seconds_)), " steps/s)"));
  if (score) {
    tell(concat("  return  ", format_fixed(score->return_mean, 1), " ± ",
                format_fixed(score->return_std, 1), " over ", counted(score->episodes, "episode"),
                divergence_note(*score)));
    for (const auto& [name, sum] : score->channels) {
      if (name.starts_with("cost/")) tell(cost_line(name.substr(5), *score, limits_));
    }
    if (limits_.begin() != limits_.end() && std::isinf(trainer_.best_return()))
      warn("no evaluation kept the limits, so there is no best checkpoint");
  }
  for (const std::string& sentence : warnings_.summary()) warn(sentence);
  for (const std::string& line : memory) tell(line);
  tell("  run     " + folder_.name());
}

}  // namespace keel
