#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <unistd.h>

#include <iostream>

#include <keel/cli/arguments.h>
#include <keel/core/errors.h>
#include <keel/core/failure.h>
#include <keel/core/text.h>
#include <keel/experiments/settings/difference.h>
#include <keel/experiments/settings/yaml.h>

namespace keel {
namespace {

using Command = ExitStatus (*)(const Arguments&);

void warn_of_repeats(const Arguments& arguments) {
  std::vector<std::string> overrides = arguments.overrides;
  if (!arguments.device.empty()) overrides.push_back("device=" + arguments.device);
  Setting earlier;
  for (const std::string& word : overrides) {
    const Setting next = parse_overrides({word});
    if (const auto repeat =
            find_difference(next, earlier, [](const std::string&) { return true; })) {
      std::cerr << concat("warning: ", repeat->key, " is given twice; ", repeat->first,
                          " replaces ", repeat->second, '\n');
    }
    earlier.merge(next);
  }
}

// Declares the commands and their flags, and records which one the user chose.
class Parser {
 public:
  explicit Parser(Arguments& arguments) : arguments_(arguments) {
    app_.set_version_flag("--version", KEEL_VERSION);
    app_.require_subcommand(0, 1);
    declare_training();
    declare_results();
    declare_checks();
  }

  ExitStatus run(int argc, char** argv) {
    if (argc > 1 && argv[1][0] != '-' && std::ranges::count(names_, argv[1]) == 0) {
      throw InputError(concat("unknown command ", argv[1], "; ", suggest(argv[1], names_)));
    }
    // Whatever follows "--" is no flag. CLI11 would hand it back to the top level.
    char** const separator = std::find(argv + 1, argv + argc, std::string_view("--"));
    try {
      app_.parse(static_cast<int>(separator - argv), argv);
    } catch (const CLI::Success& help) {
      app_.exit(help);
      return kDone;
    } catch (const CLI::ParseError& error) {
      throw InputError(concat(error.what(), "; --help shows the usage"));
    }
    for (char** word = separator + 1; word < argv + argc; ++word) sort_word(*word, false);
    if (chosen_ == nullptr) throw InputError(concat("name a command: ", join(names_)));
    if (arguments_.ranks.size() > 1 && chosen_ != train_command && chosen_ != resume_command &&
        chosen_ != memcheck_command) {
      throw InputError(
          "only train, resume and memcheck run as several ranks; run this without mpirun");
    }
    const std::string command = app_.get_subcommands().front()->get_name();
    if (const std::string first = arguments_.ranks.broadcast(command); first != command) {
      throw InputError(concat("this rank runs ", command, ", but rank 0 runs ", first));
    }
    if (arguments_.ranks.rank() == 0) warn_of_repeats(arguments_);
    return chosen_(arguments_);
  }

 private:
  static constexpr const char* kInitHelp = "A run or checkpoint whose weights to start from";
  static constexpr const char* kConfigWords = "ALGO TASK|FILE.yaml [key=value...]";

  CLI::App& add(const char* name, const char* words, const char* help, Command command) {
    names_.emplace_back(name);
    CLI::App& app = *app_.add_subcommand(name, help);
    app.usage(concat("keel ", name, ' ', words, " [OPTIONS]"));
    // Taken as extras, because CLI11 would split a value such as [64,64] into two.
    app.allow_extras()->callback([this, &app, command] {
      chosen_ = command;
      for (const std::string& word : app.remaining()) sort_word(word, true);
    });
    return app;
  }

  void sort_word(const std::string& word, bool may_be_flag) {
    std::error_code ignored;
    if (std::filesystem::exists(word, ignored)) return arguments_.words.push_back(word);
    if (may_be_flag && word.starts_with('-')) {
      throw InputError(concat("unknown flag ", word,
                              "; options are written key=value, and --help "
                              "lists the flags"));
    }
    (word.find('=') != std::string::npos ? arguments_.overrides : arguments_.words).push_back(word);
  }

  static CLI::Range counting(int lowest) { return {lowest, 1000000000}; }

  void declare_training() {
    CLI::App& train = add("train", kConfigWords, "Train from a preset or a file", train_command);
    train.add_option("--out", arguments_.out, "The run's folder [runs/ALGO-TASK-seedN]");
    train.add_option("--init", arguments_.init, kInitHelp);
    train.footer([this] { return common_options_text(arguments_.registry); });
    train.get_formatter()->enable_footer_formatting(false);

    add("resume", "RUN [key=value...]", "Continue a run exactly", resume_command);

    CLI::App& sweep = add("sweep", kConfigWords, "Train several seeds side by side", sweep_command);
    sweep.add_option("--seeds", arguments_.seeds, "Such as 1,2,3")
        ->delimiter(',')
        ->required()
        ->allow_extra_args(false);
    sweep.add_option("--out", arguments_.out, "The folder for the runs")->required();
    sweep.add_option("--init", arguments_.init, kInitHelp);
    sweep.add_option("--jobs", arguments_.jobs, "Runs at a time [as the cores allow]")
        ->check(counting(1));
  }

  void declare_results() {
    CLI::App& eval = add("eval", "RUN|CHECKPOINT [key=value...]", "Score a policy", eval_command);
    eval.add_option("--episodes", arguments_.episodes, "How many [20, or 1 with --video]")
        ->check(counting(1));
    eval.add_flag("--stochastic", arguments_.stochastic, "Sample actions");
    eval.add_option("--device", arguments_.device, "Where to load the policy [cpu]");
    eval.add_flag("--json", arguments_.json, "Print one JSON object");
    eval.add_option("--video", arguments_.video, "Film the episodes, to .mp4, .webm or .gif");
    eval.add_option("--record", arguments_.record,
                    "Write the episodes' steps to a .safetensors file");

    CLI::App& deploy = add("export", "RUN|CHECKPOINT", "Write a policy to deploy", export_command);
    deploy.add_option("--onnx", arguments_.onnx, "An ONNX file to write");
    deploy.add_option("--header", arguments_.header, "A C header to write");

    CLI::App& plot = add("plot", "RUN...", "Draw learning curves and memory", plot_command);
    plot.add_option("--out", arguments_.out, "The SVG file to write")->required();
    plot.add_option("--metric", arguments_.metric, "A column of progress.csv [return_mean]");

    add("watch", "RUN", "Show a run's newest policy in a window", watch_command)
        .add_option("--episodes", arguments_.episodes, "Close after this many [never]")
        ->check(counting(1));
  }

  void declare_checks() {
    CLI::App& memcheck = add("memcheck", "RUN|ALGO TASK|FILE.yaml [key=value...]",
                             "Find the line that leaks", memcheck_command);
    memcheck.add_flag("--from-start", arguments_.from_start, "Replay a run without its checkpoint");
    memcheck.add_option("--warm-up", arguments_.warm_up, "Repeats before measuring [3]")
        ->check(counting(0));
    memcheck.add_option("--repeats", arguments_.repeats, "Repeats measured [10]")
        ->check(counting(1));
    memcheck.add_flag("--json", arguments_.json, "Print one JSON object");

    add("check", "TASK|FILE.yaml [key=value...]", "Check an environment", check_command);
    add("list", "", "List the algorithms, tasks and models", list_command)
        .add_flag("--options", arguments_.options, "Print every option, as Markdown");
  }

  Arguments& arguments_;
  CLI::App app_{"Keel trains policies on MuJoCo, with memory asserted constant.", "keel"};
  std::vector<std::string> names_;
  Command chosen_ = nullptr;
};

// The next file to be opened would take a closed descriptor's number, and get the messages meant
// for it. A read-only stand-in holds the number, and still fails every write.
void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (fcntl(descriptor, F_GETFD) < 0) open("/dev/null", O_RDONLY);
  }
}

}  // namespace

int run_command_line(int argc, char** argv, const Registry& registry) {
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
    Arguments arguments{registry, *ranks, argv[0]};
    const ExitStatus status = Parser(arguments).run(argc, argv);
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
