#include <keel/experiments/run/alarm_desk.h>

#include <keel/core/text.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/memory/ledger.h>

namespace keel {

AlarmDesk::AlarmDesk(Trainer& trainer, const RunFolder* folder, Collectives& ranks,
                     std::string program)
    : guard_(trainer.guard()), folder_(folder), ranks_(ranks), program_(std::move(program)) {
  guard_.on_alarm([this](const MemoryAlarm& alarm) {
    pending_.push_back(alarm);
    raised_ = true;
  });
}

AlarmDesk::Verdict AlarmDesk::settle(const Say& say) {
  std::string own;
  if (pending()) {
    // The most serious one. Any other is in the summary, and most likely has the same cause.
    const MemoryAlarm& alarm = *std::ranges::max_element(pending_, {}, &MemoryAlarm::fatal);
    own = RecordedAlarm{alarm, ranks_.rank(), ranks_.size()}.encode();
    pending_.clear();
  }
  Verdict verdict = Verdict::kGoOn;
  const bool several = ranks_.size() > 1;
  for (const std::string& text : ranks_.gather(own)) {
    if (text.empty() || verdict != Verdict::kGoOn) continue;
    const RecordedAlarm alarm = RecordedAlarm::decode(parse_yaml(text, ""));
    // Only a single process can preload the wrapper that traces the heap.
    const bool with_mpirun = several && (!alarm.is_about_heap() || Ledger::sees_heap());
    say(concat(
        alarm.fatal ? "keel: " : "warning: ", several ? concat("rank ", alarm.rank, ": ") : "",
        alarm.message, "; `", with_mpirun ? concat("mpirun -n ", alarm.ranks, ' ') : "",
        shell_quote(program_), " memcheck ", shell_quote(folder_->name()), "` shows where"));
    // Tensors may change in every epoch, and the first such epoch is the quickest to replay.
    const bool is_repeat =
        std::exchange(last_was_tensors_, !alarm.is_about_heap()) && !alarm.is_about_heap();
    if (!is_repeat) folder_->record_alarm(alarm);
    if (alarm.fatal) verdict = alarm.is_about_heap() ? Verdict::kSaveAndStop : Verdict::kStop;
  }
  return static_cast<Verdict>(ranks_.broadcast({static_cast<char>(verdict)}).front());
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
