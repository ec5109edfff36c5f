#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include <keel/cli/support.h>
#include <keel/core/platform/files.h>
#include <keel/core/platform/plugin.h>
#include <keel/core/platform/process.h>
#include <keel/core/text.h>
#include <keel/experiments/alarm.h>
#include <keel/experiments/settings/yaml.h>
#include <keel/experiments/stored_run.h>
#include <keel/experiments/trainer.h>
#include <keel/memory/heap.h>
#include <keel/memory/ledger.h>

namespace keel {
namespace {

namespace fs = std::filesystem;

// Set in a process whose malloc wrapper is preloaded, to the LD_PRELOAD that the user had.
constexpr const char* kPreloaded = "KEEL_EARLIER_PRELOAD";

ExitStatus print_report(const LeakReport& report, const Arguments& arguments) {
  std::cout << (arguments.json ? report.json() + '\n' : report.text()) << std::flush;
  return report.leaks() ? kMemoryGrew : kDone;
}

// Runs the same command in a new process, whose environment has `variables` added.
ExitStatus memcheck_anew(const Arguments& arguments, std::vector<std::string> variables) {
  std::vector<std::string> command = std::move(variables);
  command.insert(command.begin(), "env");
  command.insert(command.end(), {concat("/proc/", getpid(), "/exe"), "memcheck",
                                 concat("--warm-up=", arguments.warm_up),
                                 concat("--repeats=", arguments.repeats)});
  if (arguments.json) command.emplace_back("--json");
  if (arguments.from_start) command.emplace_back("--from-start");
  command.insert(command.end(), {"--", arguments.words.front()});
  command.insert(command.end(), arguments.overrides.begin(), arguments.overrides.end());
  const int status = Process(command).wait();
  return status <= kMemoryGrew ? static_cast<ExitStatus>(status) : kFailed;
}

// A program that does not link keel::heap_tracking gets the same wrapper for this command alone.
std::optional<ExitStatus> with_heap_tracking(const Arguments& arguments) {
  if (const char* const earlier = std::getenv(kPreloaded)) {
    setenv("LD_PRELOAD", earlier, 1);  // Any child must start without the wrapper.
    unsetenv(kPreloaded);
    return std::nullopt;
  }
  const fs::path wrapper = plugin_file("heap");
  if (Ledger::sees_heap() || !heap_responds() || arguments.ranks.size() > 1 || !exists(wrapper)) {
    return std::nullopt;
  }
  const File file(wrapper, O_RDONLY);  // LD_PRELOAD cannot hold a path with a space or a colon.
  const std::string handle = concat("/proc/", getpid(), "/fd/", file.handle().filename().string());
  const char* const earlier = std::getenv("LD_PRELOAD") != nullptr ? std::getenv("LD_PRELOAD") : "";
  return memcheck_anew(
      arguments, {concat(kPreloaded, '=', earlier), concat("LD_PRELOAD=", handle, ' ', earlier)});
}

std::optional<Checkpoint> checkpoint_before_alarm(const fs::path& run) {
  if (!exists(run / kBeforeAlarm)) return std::nullopt;
  try {
    return Checkpoint::read(run / kBeforeAlarm);
  } catch (const DamagedCheckpoint& error) {
    std::cerr << concat("warning: ", error.what(), '\n');
    return std::nullopt;
  }
}

ExitStatus replay_run(const fs::path& run, const Setting& settings, Arguments arguments) {
  const RecordedAlarm alarm = RecordedAlarm::decode(read_yaml(run / kAlarmFile));
  const bool speaks = arguments.ranks.rank() == alarm.rank % arguments.ranks.size();
  const auto say = [&](const std::string& line) { std::cerr << (speaks ? line + '\n' : ""); };
  const auto start = arguments.from_start ? std::nullopt : checkpoint_before_alarm(run);
  say(concat("The alarm was: ", alarm.message, "\nReplaying from ",
             start ? (run / kBeforeAlarm).string() : "the start"));
  if (arguments.ranks.size() != alarm.ranks) {
    say(concat("warning: the run had ", counted(alarm.ranks, "rank"),
               ", so this replay is not exact"));
  }
  const LeakReport report = replay(settings, arguments.registry, start, alarm, arguments.ranks);
  if (!speaks) return kDone;
  if (report.leaks()) return print_report(report, arguments);
  if (alarm.is_about_heap() && !report.heap_tracked) {
    throw Error("this program's heap cannot be traced; link it with keel::heap_tracking");
  }
  if (!start) {
    say("The growth did not come again. It has been fixed, or it depends on something that a "
        "replay "
        "does not repeat, such as a resume, other threads or the clock.");
    return print_report(report, arguments);
  }
  say("The growth did not come again. It may depend on state that no checkpoint holds.");
  if (arguments.ranks.size() > 1) throw Error("the replay found nothing; add --from-start");
  // This process has run the user's code, whose static variables would spoil a second replay.
  arguments.from_start = true;
  return memcheck_anew(arguments, {});
}

}  // namespace

ExitStatus memcheck_command(const Arguments& arguments) {
  const LeakOptions options{arguments.warm_up, arguments.repeats};
  const bool is_run = arguments.words.size() == 1 && fs::is_directory(arguments.words.front());
  const bool has_alarm = is_run && exists(fs::path(arguments.words.front()) / kAlarmFile);
  if (!has_alarm && (arguments.from_start || arguments.ranks.size() > 1)) {
    throw InputError(
        "--from-start and mpirun are for the folder of a run that has had a memory alarm");
  }
  if (!is_run) return print_report(memcheck(read_config(arguments), options), arguments);

  const fs::path run = arguments.words.front();
  require_run(run);
  if (const auto status = with_heap_tracking(arguments)) return *status;
  Setting settings = run_settings(run);
  settings.merge(parse_overrides(arguments.overrides));
  if (has_alarm) return replay_run(run, settings, arguments);
  std::cerr << concat(run.string(), " has had no memory alarm, so each of its parts is repeated\n");
  return print_report(memcheck(Config(settings, arguments.registry), options), arguments);
}

}  // namespace keel
