#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include <keel/core/collectives.h>

namespace keel {

class Registry;

enum ExitStatus : uint8_t {
  kDone = 0,
  kFailed = 1,
  kBadInput = 2,
  kMemoryGrew = 3,
  kInterrupted = 130,
};

/// A parsed command line. Each command reads the flags that it declared.
struct Arguments {
  const Registry& registry;
  Collectives& ranks;
  std::string program{};
  /// The words that start this launcher again.
  std::vector<std::string> self{};
  std::vector<std::string> words{};
  std::vector<std::string> overrides{};

  std::string out{};
  std::string init{};
  std::string device{};
  std::string video{};
  std::string record{};
  std::string onnx{};
  std::string header{};
  std::string model{};
  std::string metric = "return_mean";
  std::vector<std::string> seeds{};
  std::vector<std::string> grid{};
  int episodes = 0;
  int jobs = 0;
  int warm_up = 3;
  int repeats = 10;
  bool trust = false;
  bool from_start = false;
  bool stochastic = false;
  bool json = false;
  bool options = false;
};

/// The body of `launch`.
int run_command_line(int argc, char** argv, const Registry& registry,
                     const std::vector<std::string>& self);

ExitStatus train_command(const Arguments& arguments);
ExitStatus resume_command(const Arguments& arguments);
ExitStatus eval_command(const Arguments& arguments);
ExitStatus export_command(const Arguments& arguments);
ExitStatus sweep_command(const Arguments& arguments);
ExitStatus plot_command(const Arguments& arguments);
ExitStatus watch_command(const Arguments& arguments);
ExitStatus memcheck_command(const Arguments& arguments);
ExitStatus check_command(const Arguments& arguments);
ExitStatus list_command(const Arguments& arguments);

/// The options that every run has, with TRPO's, for --help.
std::string common_options_text(const Registry& registry);

}  // namespace keel
