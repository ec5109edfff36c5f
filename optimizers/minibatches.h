#pragma once

#include <functional>
#include <string>

#include <keel/core/options.h>
#include <keel/tensors/context.h>

namespace keel {

struct MinibatchOptions {
  int epochs = 10;
  int64_t size = 128;

  void declare(OptionReader& reader) {
    reader.add("epochs", epochs, "Passes over each batch", at_least(1));
    reader.add("minibatch", size, "Most rows in a gradient step, over all ranks", at_least(1));
  }
};

/// Shuffled passes over a batch. The order depends on the seed, the rank and the step count alone,
/// so there is no state to save.
class Minibatches {
 public:
  /// `section` is where the options came from. It names the random stream and any error.
  Minibatches(const MinibatchOptions& options, const Context& context, std::string section);

  /// Calls `step` with the row indices, on the device, of each minibatch of each pass.
  void for_each(int64_t rows, int64_t steps_taken,
                const std::function<void(const Tensor& indices)>& step) const;

 private:
  const Context& context_;
  std::string section_;
  int epochs_;
  int64_t size_;
};

}  // namespace keel
