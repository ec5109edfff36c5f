#pragma once

#include <map>
#include <optional>
#include <string>

#include <keel/core/host_batch.h>
#include <keel/tensors/states.h>

namespace keel {

/// One rank's rollout of one epoch, as tensors on the run's device. It is allocated once and
/// overwritten every epoch. Episodes carry on from one batch into the next.
class Batch : public BatchHeader {
  Spaces spaces_;
  Tensor host_memory_;
  Tensor device_memory_;  // On the CPU, the same tensor.

  [[nodiscard]] States host_bootstraps() const;
  void number_places();

 public:
  Batch(const BatchHeader& header, const Spaces& spaces, at::Device device);

  /// A cost's column, as the task gave it, and 0 where the simulation diverged. Throws InputError,
  /// listing the task's costs, if it has no such one.
  [[nodiscard]] const Tensor& cost(const std::string& name) const;
  /// For each row that `bootstraps`, in order, the state that its step led to, with no mask or
  /// memory. After any other row comes the next one, or nothing.
  [[nodiscard]] States bootstrap_states() const;
  /// A copy of the state that each row's step led to. A row that ends for good has its own.
  [[nodiscard]] States next_states() const;
  /// Gives the states their `places` and `sequence`, for a recurrent network.
  void keep_order();
  /// Takes in what has been written to `host`. On the CPU nothing is copied.
  void upload();

  HostBatch host;
  int64_t observation_size;
  int64_t action_size;

  States states;   ///< As the actor saw them.
  Tensor actions;  ///< [rows, action size]: as sampled, in the actor's units and not clipped.
  Tensor rewards;  ///< [rows], normalised.
  Tensor endings;  ///< [rows]: each one's `Ending`, as uint8.
  std::map<std::string, Tensor> costs;
  /// As `states.places`, but a row that repeats another has a place of its own. All are below
  /// twice the rows, less one, and no row has the place after one that has an ending.
  Tensor own_places;
  /// Set by a collector that writes `states` and `actions` on the device, and not to `host`. Their
  /// number varies, so they are dropped after the update.
  std::optional<States> device_bootstraps;
};

}  // namespace keel
