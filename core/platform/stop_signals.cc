#include <keel/core/platform/stop_signals.h>

#include <atomic>

namespace keel {
namespace {

std::atomic<bool> stop_was_requested = false;

}  // namespace

StopSignals::StopSignals() {
  stop_was_requested = false;
  // SIGUSR1 is the one that mpirun passes on without killing.
  for (const int number : {SIGINT, SIGTERM, SIGUSR1, SIGPIPE, SIGXCPU, SIGHUP, SIGUSR2, SIGALRM}) {
    struct sigaction earlier = {};
    sigaction(number, nullptr, &earlier);
    // nohup, or the program itself, may have a use for these three.
    const bool yields = number == SIGHUP || number == SIGUSR2 || number == SIGALRM;
    if (yields && earlier.sa_handler != SIG_DFL) continue;
    struct sigaction action = {};
    action.sa_handler = [](int) { stop_was_requested = true; };
    action.sa_flags = static_cast<int>(SA_RESTART | (number == SIGINT ? SA_RESETHAND : 0));
    sigaction(number, &action, nullptr);
    earlier_[number] = earlier;
  }
}

StopSignals::~StopSignals() {
  for (const auto& [number, action] : earlier_) sigaction(number, &action, nullptr);
}

bool StopSignals::requested() { return stop_was_requested; }

}  // namespace keel
