#include <keel/cli/support.h>

#include <iostream>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/envs/wrapper.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/training_run.h>
#include <keel/experiments/warm_start.h>

namespace keel {

Config read_config(const Arguments& arguments) {
  const std::vector<std::string>& words = arguments.words;
  const bool is_file = !words.empty() && (words[0].find_first_of("./") != std::string::npos ||
                                          (words.size() == 1 && std::filesystem::exists(words[0])));
  if (words.size() != (is_file ? 1 : 2)) {
    throw InputError(concat("expected ALGO TASK or FILE.yaml, and then key=value pairs, but got ",
                            words.empty() ? "nothing" : join(words, " "),
                            "; `keel list` shows the names"));
  }
  ConfigSources sources = read_sources(words, arguments.overrides);
  if (!arguments.init.empty())
    sources.inherited = inherited_options(arguments.init, arguments.registry);
  sources.trusted = arguments.trust;
  return Config(sources, arguments.registry);
}

ExitStatus run_training(Trainer& trainer, const std::filesystem::path& folder, bool resume,
                        const Arguments& arguments) try {
  TrainingRun run(trainer, folder, {.resume = resume, .program = arguments.program});
  return run.finish() ? kDone : kInterrupted;
} catch (const FolderInUse& error) {
  throw InputError(concat(error.what(), "; ",
                          holds_run(folder) ? concat("continue it with `keel resume ",
                                                     shell_quote(folder.string()), "`, or ")
                                            : "",
                          "choose another --out"));
} catch (const MemoryError& alarm) {  // Every rank has it, so there is no need to abort the job.
  if (arguments.ranks.rank() == 0) std::cerr << concat("keel: ", alarm.what(), '\n');
  return kMemoryGrew;
}

std::filesystem::path only_word(const Arguments& arguments, const char* what) {
  if (arguments.words.size() != 1) {
    throw InputError(concat("expected one ", what, ", but got ",
                            arguments.words.empty() ? "none" : join(arguments.words, " ")));
  }
  return arguments.words[0];
}

std::filesystem::path require_output_file(const std::filesystem::path& file, bool is_safetensors) {
  std::filesystem::path target;
  try {
    if (is_directory(file)) throw InputError(concat(file.string(), " is a folder; name a file"));
    if (is_other(file)) return file;  // A device or a pipe.
    target = weakly_canonical(absolute(follow_links(file)));
  } catch (const std::filesystem::filesystem_error& error) {
    throw InputError(concat("cannot write ", file.string(), ": ", error.code().message()));
  }
  if (!is_safetensors && target.extension() == ".safetensors") {
    throw InputError(concat(file.string(), " is a checkpoint's name; choose another"));
  }
  if (belongs_to_run(target)) {
    throw InputError(concat(file.string(), " is one of a run's own files; choose another name"));
  }
  if (!is_directory(target.parent_path())) {
    throw InputError(concat("cannot write ", file.string(), ": its folder does not exist"));
  }
  return target;
}

MujocoEnvironment& drawable(Environment& environment) {
  if (const auto* const wrapper = dynamic_cast<EnvironmentWrapper*>(&environment))
    return drawable(wrapper->inner());
  auto* const simulation = dynamic_cast<MujocoEnvironment*>(&environment);
  if (simulation == nullptr) throw InputError("only MuJoCo tasks and robots can be drawn");
  return *simulation;
}

}  // namespace keel
