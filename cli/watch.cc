#include <iostream>
#include <thread>

#include <keel/cli/steering.h>
#include <keel/cli/support.h>
#include <keel/core/stopwatch.h>
#include <keel/core/text.h>
#include <keel/core/warnings.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/experiments/run/stored_run.h>
#include <keel/experiments/stored_policy.h>
#include <keel/io/render/display.h>

namespace keel {
namespace {

void sleep_for(double seconds) {
  std::this_thread::sleep_for(std::chrono::duration<double>(seconds));
}

// The trainer may remove a checkpoint between the listing and the reading.
std::optional<Checkpoint> try_newest(const std::filesystem::path& run) {
  try {
    if (auto newest = newest_checkpoint(run)) return std::move(newest->second);
  } catch (const InputError& error) {
    warn(error.what());
  }
  return std::nullopt;
}

// Plays one episode in real time, and drops frames if drawing is slower than that. Returns false
// once the window is closed.
bool play(StoredPolicy& policy, std::unique_ptr<Display>& window, int episode) {
  const std::string caption = concat(policy.config().resolved().find("env.name")->text, " after ",
                                     with_commas(policy.steps()), " steps");
  bool open = true;
  double simulated = 0;
  Stopwatch clock;
  const auto show = [&](Environment& environment) {
    MujocoEnvironment& simulation = drawable(environment);
    if (!window) {
      window = Display::open(simulation.model(), true);
      clock.lap();
    }
    if (simulated == 0 || clock.seconds() <= simulated) {
      const std::string commands = commands_text(simulation);
      open = window->draw(
          simulation.data(),
          commands.empty() ? caption : concat(caption, ": ", commands, '\n', kSteeringHelp));
      for (const Display::Key key : window->take_keys()) steer(simulation, key);
      sleep_for(simulated - clock.seconds());
    }
    simulated += simulation.step_seconds();
    return open && !StopSignals::requested();
  };
  const Evaluation result =
      policy.evaluate({.episodes = 1, .purpose = concat("watch ", episode), .watch = show});
  std::cerr << concat(caption, ": return ", format_fixed(result.return_mean, 1),
                      divergence_note(result), '\n');
  return open;
}

}  // namespace

ExitStatus watch_command(const Arguments& arguments) {
  const std::filesystem::path run = only_word(arguments, "run's folder");
  require_run(run);
  for (bool told = false; !newest_checkpoint(run); told = true) {
    if (!told) std::cerr << "Waiting for the first checkpoint\n";
    sleep_for(0.5);
  }
  Config::Overrides overrides = arguments.overrides;
  overrides.emplace_back("threads=1");
  const auto policy = StoredPolicy::open(run, overrides, arguments.registry, arguments.trust);
  const StopSignals signals;
  std::unique_ptr<Display> window;
  for (int episode = 1; play(*policy, window, episode) && episode != arguments.episodes;
       ++episode) {
    if (StopSignals::requested()) return kInterrupted;
    if (const auto checkpoint = try_newest(run)) policy->load(*checkpoint);
  }
  return kDone;
}

}  // namespace keel
