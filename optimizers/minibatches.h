#pragma once

#include <functional>
#include <string>
#include <vector>

#include <keel/core/options.h>
#include <keel/tensors/states.h>

namespace keel {

struct MinibatchOptions {
  int epochs = 10;
  int64_t size = 128;

  void declare(OptionReader& reader) {
    reader.add("epochs", epochs, "Number of optimisation passes over each batch", at_least(1));
    declare_size(reader);
  }
  void declare_size(OptionReader& reader) {
    reader.add("minibatch", size, "Maximum samples per minibatch, summed over all ranks",
               at_least(1));
  }
};

/// Splits a batch into shuffled minibatches of nearly equal size, reshuffling for each pass. The
/// shuffle is seeded by the run's seed, `section`, the rank and the step count, so there is no
/// state to checkpoint.
class Minibatches {
 public:
  /// `section` is the config section of `options`, such as "algo". `context` must outlive this
  /// object. Throws InputError if the minibatch size is not a multiple of the number of ranks.
  ///
  /// For a recurrent network, `in_sequences` shuffles runs of consecutive rows, 8 to a minibatch.
  Minibatches(const MinibatchOptions& options, const Context& context, std::string section,
              bool in_sequences = false);

  /// A minibatch's states. A recurrent network goes through each of its runs.
  [[nodiscard]] States select(const States& states, const Tensor& indices) const;

  /// Calls `step` for each minibatch of each pass, with int64 indices in [0, rows) on the run's
  /// device. `rows` counts this rank's rows; `steps_taken` counts environment steps so far.
  void for_each(int64_t rows, int64_t steps_taken,
                const std::function<void(const Tensor& indices)>& step) const;

  /// The halves of `for_each`, of which a graph can hold the second. `shuffle` calls `use` with the
  /// orders of some passes, as [passes, rows] on the CPU, until it has given all.
  void shuffle(int64_t rows, int64_t steps_taken,
               const std::function<void(const Tensor& orders)>& use) const;
  void for_each(const Tensor& orders, const std::function<void(const Tensor& indices)>& step) const;
  /// The same minibatches, as the rows of each of `columns`. They are gathered once a pass, into
  /// copies that `step` may change.
  void for_each_of(const std::vector<Tensor>& columns, const Tensor& orders,
                   const std::function<void(const std::vector<Tensor>& rows)>& step) const;

 private:
  [[nodiscard]] std::vector<Tensor> split(const Tensor& pass) const;

  const Context& context_;
  std::string section_;
  int epochs_;
  int64_t size_;
  int64_t run_;
};

}  // namespace keel
