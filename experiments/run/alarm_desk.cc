#include <keel/experiments/run/alarm_desk.h>

#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/memory/ledger.h>

namespace keel {

AlarmDesk::AlarmDesk(Trainer& trainer, const RunFolder* folder, std::string program)
    : guard_(trainer.guard()),
      folder_(folder),
      ranks_(trainer.ranks()),
      program_(std::move(program)) {
  guard_.on_alarm([this](const MemoryAlarm& alarm) {
    pending_.push_back(alarm);
    raised_ = true;
  });
}

std::optional<MemoryAlarm> AlarmDesk::settle(const Say& warn) {
  std::string own;
  if (pending()) {
    // The most serious one. Any other is in the summary, and most likely has the same cause.
    const MemoryAlarm& alarm = *std::ranges::max_element(pending_, {}, &MemoryAlarm::fatal);
    own = RecordedAlarm{alarm, ranks_.rank(), ranks_.size()}.encode();
    pending_.clear();
  }
  std::string fatal;
  const bool several = ranks_.size() > 1;
  for (const std::string& text : ranks_.gather(own)) {
    if (text.empty() || !fatal.empty()) continue;
    RecordedAlarm alarm = RecordedAlarm::decode(parse_yaml(text, ""));
    // Tensors may change in every epoch, and the first such epoch is the quickest to replay.
    const bool is_repeat =
        std::exchange(last_was_tensors_, !alarm.is_about_heap()) && !alarm.is_about_heap();
    if (!is_repeat) folder_->record_alarm(alarm);
    // Only a single process can preload the wrapper that traces the heap.
    const bool with_mpirun = several && (!alarm.is_about_heap() || Ledger::sees_heap());
    alarm.message =
        concat(several ? concat("rank ", alarm.rank, ": ") : "", alarm.message, "; `",
               with_mpirun ? concat("mpirun -n ", alarm.ranks, ' ') : "", shell_quote(program_),
               " memcheck ", shell_quote(folder_->name()), "` shows where");
    if (alarm.fatal) fatal = alarm.encode();
    if (!alarm.fatal) warn(alarm.message);
  }
  fatal = ranks_.broadcast(fatal);
  if (fatal.empty()) return std::nullopt;
  return RecordedAlarm::decode(parse_yaml(fatal, ""));
}

std::vector<std::string> AlarmDesk::summary() {
  const std::string who = ranks_.size() > 1 ? concat("rank ", ranks_.rank(), ": ") : "";
  std::vector<std::string> lines = ranks_.gather(
      ranks_.rank() > 0 && !raised_ ? ""
                                    : concat("  memory  ", who, guard_.tensor_summary(),
                                             "\n  heap    ", who, guard_.heap_summary()));
  std::erase(lines, "");
  return lines;
}

}  // namespace keel
