#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <ranges>
#include <span>
#include <utility>

#include <keel/cli/arguments.h>
#include <keel/cli/flags.h>
#include <keel/core/errors.h>
#include <keel/core/failure.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

struct Command {
  const char* name;
  const char* words;
  const char* help;
  ExitStatus (*run)(const Arguments&);
  std::vector<Flag> flags{};
};

void warn_of_repeats(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  if (!arguments.device.empty()) overrides.push_back("device=" + arguments.device);
  Setting earlier;
  for (const std::string& word : overrides) {
    const Setting next = parse_overrides({word});
    for (const Difference& repeat : differences(next, earlier)) {
      if (repeat.first && repeat.second)
        warn(concat(repeat.key, " is given twice; ", *repeat.first, " replaces ", *repeat.second));
    }
    earlier.merge(next);
  }
}

Flag text_flag(const char* name, const char* value, const char* help, std::string& field) {
  return {name, value, help, [name, &field, given = false](const std::string& text) mutable {
            if (std::exchange(given, true))
              throw InputError(concat("--", name, " is given twice; keep one"));
            field = text;
          }};
}

Flag count_flag(const char* name, const char* help, int& field, int lowest = 1) {
  return {name, "N", help, [=, &field](const std::string& text) {
            constexpr int kHighest = 1'000'000'000;
            const int64_t count = parse_integer(text).value_or(-1);
            if (count < lowest || count > kHighest)
              throw InputError(concat("--", name, " is ", text, "; it must be a whole number from ",
                                      lowest, " to ", with_commas(kHighest)));
            field = static_cast<int>(count);
          }};
}

Flag switch_flag(const char* name, const char* help, bool& field) {
  return {name, nullptr, help, [&field](const std::string&) { field = true; }};
}

std::vector<Flag> sweep_flags(Arguments& to, const Flag& init, const Flag& json,
                              const Flag& trust) {
  const Flag seeds{"seeds", "LIST", "Such as 1,2,3", [&to](const std::string& list) {
                     for (const auto seed : std::views::split(list, ',')) {
                       if (!seed.empty()) to.seeds.emplace_back(seed.begin(), seed.end());
                     }
                   }};
  const Flag grid{"grid", "KEY=A,B", "Try each value; repeat it for every combination",
                  [&to](const std::string& axis) { to.grid.push_back(axis); }};
  return {seeds,
          grid,
          text_flag("out", "DIR", "The folder for the runs", to.out),
          init,
          count_flag("jobs", "Runs at a time [as the cores allow]", to.jobs),
          count_flag("episodes", "Score each run on this many [20]", to.episodes),
          switch_flag("stochastic", "Score it with sampled actions", to.stochastic),
          json,
          trust};
}

std::vector<Command> all_commands(Arguments& to) {
  const char* const config = "ALGO TASK|FILE.yaml [key=value...]";
  const Flag init = text_flag("init", "RUN|CHECKPOINT", "Start from its weights", to.init);
  const Flag json = switch_flag("json", "Print one JSON object", to.json);
  const Flag trust =
      switch_flag("trust", "Import and call the Python that a stored run names", to.trust);
  return {
      {"train",
       config,
       "Train from a preset or a file",
       train_command,
       {text_flag("out", "RUN", "The run's folder [runs/ALGO-TASK-seedN]", to.out), init, trust}},
      {"resume", "RUN [key=value...]", "Continue a run exactly", resume_command, {trust}},
      {"sweep", config, "Train several seeds and settings side by side", sweep_command,
       sweep_flags(to, init, json, trust)},
      {"eval",
       "RUN|CHECKPOINT [key=value...]",
       "Score a policy",
       eval_command,
       {count_flag("episodes", "How many [20, or 1 with --video]", to.episodes),
        switch_flag("stochastic", "Sample actions", to.stochastic),
        text_flag("device", "DEVICE", "Where to load the policy [cpu]", to.device), json,
        text_flag("video", "FILE", "Film the episodes, to .mp4, .webm or .gif", to.video),
        text_flag("record", "FILE", "Write their steps to a .safetensors file", to.record), trust}},
      {"export",
       "RUN|CHECKPOINT",
       "Write a policy to deploy",
       export_command,
       {text_flag("onnx", "FILE", "An ONNX file to write", to.onnx),
        text_flag("header", "FILE", "A C header to write", to.header),
        text_flag("model", "FILE", "A robot's model as it was trained on, as .xml or .mjb",
                  to.model)}},
      {"plot",
       "RUN...",
       "Draw learning curves and memory",
       plot_command,
       {text_flag("out", "FILE", "The SVG file to write", to.out),
        text_flag("metric", "COLUMN", "A column of progress.csv [return_mean]", to.metric)}},
      {"watch",
       "RUN",
       "Show a run's newest policy in a window",
       watch_command,
       {count_flag("episodes", "Close after this many [never]", to.episodes), trust}},
      {"memcheck",
       "RUN|ALGO TASK|FILE.yaml [key=value...], or [--bounded NAME] SCRIPT.py [ARGUMENT...]",
       "Find the line that leaks",
       memcheck_command,
       {switch_flag("from-start", "Replay a run without its checkpoint", to.from_start),
        count_flag("warm-up", "Repeats before measuring [3]", to.warm_up, 0),
        count_flag("repeats", "Repeats measured [10]", to.repeats), json, trust}},
      {"check", "TASK|FILE.yaml [key=value...]", "Check an environment", check_command, {trust}},
      {"list",
       "",
       "List the algorithms, tasks and models",
       list_command,
       {switch_flag("options", "Print every option, as Markdown", to.options)}}};
}

std::string overview(const std::vector<Command>& commands) {
  std::string text =
      "Keel trains policies on MuJoCo, with memory asserted constant.\n\nkeel COMMAND [--help], or "
      "keel --version\n\n";
  for (const Command& command : commands)
    text += concat("  ", (command.name + std::string(10, ' ')).substr(0, 10), command.help, '\n');
  return text;
}

ExitStatus run_command(Command command, std::span<char*> line, Arguments& arguments) {
  bool help = false;
  command.flags.insert(command.flags.begin(), switch_flag("help", "Print this", help));
  for (const std::string& word : read_flags({line.begin(), line.end()}, command.flags)) {
    std::error_code ignored;
    const bool is_override =
        word.find('=') != std::string::npos && !std::filesystem::exists(word, ignored);
    (is_override ? arguments.overrides : arguments.words).push_back(word);
  }
  if (help) {
    std::cout << concat(
        command.help, "\n\nkeel ", command.name, ' ', command.words, " [FLAGS]\n\n",
        describe_flags(command.flags),
        command.run == train_command ? '\n' + common_options_text(arguments.registry) : "");
    return kDone;
  }
  if ((command.run == sweep_command || command.run == plot_command) && arguments.out.empty())
    throw InputError("--out is required; --help shows the usage");
  if (arguments.ranks.size() > 1 && command.run != train_command && command.run != resume_command &&
      command.run != memcheck_command) {
    throw InputError(
        "only train, resume and memcheck run as several ranks; run this without mpirun");
  }
  if (const std::string first = arguments.ranks.broadcast(command.name); first != command.name) {
    throw InputError(concat("this rank runs ", command.name, ", but rank 0 runs ", first));
  }
  if (arguments.ranks.rank() == 0) warn_of_repeats(arguments);
  return command.run(arguments);
}

ExitStatus dispatch(std::span<char*> line, Arguments& arguments) {
  const std::vector<Command> commands = all_commands(arguments);
  std::vector<std::string> names(commands.size());
  std::ranges::transform(commands, names.begin(), &Command::name);
  const std::string first = line.empty() ? "" : line[0];
  if (first == "--version" || first == "--help" || first == "-h") {
    std::cout << (first == "--version" ? KEEL_VERSION "\n" : overview(commands));
    return kDone;
  }
  if (first.empty() || first.starts_with('-'))
    throw InputError(concat("name a command: ", join(names)));
  const auto found = std::ranges::find(names, first);
  if (found == names.end())
    throw InputError(concat("unknown command ", first, "; ", suggest(first, names)));
  return run_command(commands[found - names.begin()], line, arguments);
}

// The next file to be opened would take a closed descriptor's number, and get the messages meant
// for it. A read-only stand-in holds the number, and still fails every write.
void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int run_command_line(int argc, char** argv, const Registry& registry,
                     const std::vector<std::string>& self) {
  std::unique_ptr<Collectives> ranks;
  const auto fail = [&](ExitStatus status, const std::string& message) {
    const bool several = ranks && ranks->size() > 1;
    std::cerr << concat("keel: ", several ? concat("rank ", ranks->rank(), ": ") : "", message,
                        '\n');
    if (several) ranks->abort(status);
    return status;
  };
  try {
    reserve_standard_descriptors();
    ranks = join_ranks();
    Arguments arguments{registry, *ranks, argv[0], self};
    const ExitStatus status = dispatch(std::span(argv, argc).subspan(1), arguments);
    if (!std::cout.flush() && status == kDone) throw Error("cannot write to standard output");
    return status;
  } catch (const InputError& error) {
    return fail(kBadInput, error.what());
  } catch (const MemoryError& error) {
    return fail(kMemoryGrew, error.what());
  } catch (const std::exception& error) {
    return fail(kFailed, cause_of(error));
  }
}

}  // namespace keel
