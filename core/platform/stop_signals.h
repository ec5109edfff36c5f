#pragma once

#include <csignal>
#include <map>

namespace keel {

/// While it lives, the signals that ask a process to end, a closed pipe and a closed terminal only
/// make `requested` true. A second SIGINT kills. Afterwards the program's own handlers are back.
class StopSignals {
 public:
  StopSignals();
  ~StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;

  [[nodiscard]] static bool requested();

 private:
  std::map<int, struct sigaction> earlier_;
};

}  // namespace keel
