#pragma once

#include <functional>

#include <keel/tensors/context.h>

namespace keel {

/// What the networks see of a batch, or of some of its rows. Each tensor has a row for each state.
struct States {
  Tensor observations;  ///< [rows, observation size], normalised.
  Tensor times{};       ///< [rows]: steps since the episode began.
  /// Defined only if the critic has observations of its own. Pass it on with the others: Keel then
  /// hands it to the value function as `observations`, whose size is the one in its `Context`.
  Tensor critic_observations{};
  /// Those of `Channels::images`, each as [rows, its shape], in its own type and not scaled.
  std::vector<Tensor> images{};
  Tensor action_mask{};  ///< [rows, `policy_outputs`] of bool, if the task has one.
  /// For a recurrent network, [rows, its width]: its state before each row. Keel hands a value
  /// function that function's own.
  Tensor memory{};
  /// [rows] of int64, defined if any network is recurrent. A row is the step after another if its
  /// place is one more.
  Tensor places{};
  /// Recurrent networks run through this many rows at a time, or through all if their number is no
  /// multiple of it. They take `memory` at the first, and wherever a row does not follow the last.
  int64_t sequence = 1;

  /// One state of zeros on the CPU, for a trial.
  static States blank(const Spaces& spaces, int64_t memory_size = 0);

  [[nodiscard]] int64_t rows() const { return observations.size(0); }
  /// The length of each sequence.
  [[nodiscard]] int64_t steps() const { return rows() % sequence == 0 ? sequence : rows(); }
  [[nodiscard]] int64_t sequences() const { return rows() / steps(); }
  /// Each row's numbers, and then its images' pixels, as float32.
  [[nodiscard]] Tensor flat() const;
  /// The same states, with `change` applied to each tensor that is defined.
  [[nodiscard]] States map(const std::function<Tensor(const Tensor&)>& change) const;
  /// Every `step`-th row from `start` to before `end`. With a step of 1, they are views.
  [[nodiscard]] States slice(int64_t start, int64_t end, int64_t step = 1) const;
  /// Views of the `index`-th of `count` nearly equal parts, each of whole sequences.
  [[nodiscard]] States part(int64_t index, int64_t count) const;
  /// Every `step`-th sequence.
  [[nodiscard]] States every(int64_t step) const;
  /// The same rows, for a network without memory.
  [[nodiscard]] States unordered() const;
  /// Copies of the rows whose int64 `indices` are given.
  [[nodiscard]] States select(const Tensor& indices) const;
};

/// Rows of `bytes`, each with all of its images in turn, as a new CPU tensor for each image.
std::vector<Tensor> split_images(std::span<const uint8_t> bytes, const std::vector<Image>& images);

}  // namespace keel
