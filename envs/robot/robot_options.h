#pragma once

#include <optional>

#include <keel/envs/robot/robot_controls.h>
#include <keel/envs/robot/robot_start.h>
#include <keel/envs/robot/signal.h>

namespace keel {

/// Enough physics steps for a check to see what an action does, however long one lasts.
inline constexpr int kMostTrialFrames = 50;

/// A user's robot as its YAML describes it, checked against its model.
struct RobotOptions {
  struct Observation {
    Signal signal;
    Interval clip{};
  };
  struct Reward {
    enum class Form : uint8_t { kSum, kRate, kSquare, kDistance };
    Signal signal;
    Form form = Form::kSum;
    double weight = 1;
    std::vector<double> target{};
  };
  struct Termination {
    Signal signal;
    Interval range{};
  };

  Model model;
  int frame_skip = 5;
  RobotStart start;
  double action_scale = 1;
  std::vector<Control> controls;
  RobotStart::Noise noise{.position = 0.01, .velocity = 0.01};
  std::vector<Observation> observations;
  std::vector<Reward> rewards;
  std::vector<Termination> terminations;

  void declare(OptionReader& reader);
};

}  // namespace keel
