#pragma once

#include <memory>

// By default a MuJoCo error exits the process, and leaves a log file in the working directory.
namespace keel {

/// Keel's log handler stands in front of the program's for as long as any result of this lives.
std::shared_ptr<void> hold_mujoco_handler();

/// While it lives, MuJoCo's errors on this thread throw Error, and its warnings are dropped, since
/// the environment reads their counters. All other messages go on to the program's own handler.
class MujocoErrorScope {
 public:
  /// Code that holds the handler already passes null, which saves taking a lock.
  explicit MujocoErrorScope(std::shared_ptr<void> handler = hold_mujoco_handler());
  ~MujocoErrorScope();
  MujocoErrorScope(const MujocoErrorScope&) = delete;
  MujocoErrorScope& operator=(const MujocoErrorScope&) = delete;

 private:
  std::shared_ptr<void> handler_;
};

}  // namespace keel
