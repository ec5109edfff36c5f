#include <keel/optimizers/minibatches.h>

#include <numeric>

#include <keel/core/random.h>
#include <keel/tensors/transfer.h>

namespace keel {

Minibatches::Minibatches(const MinibatchOptions& options, const Context& context,
                         std::string section)
    : context_(context),
      section_(std::move(section)),
      epochs_(options.epochs),
      size_(context.ranks.share(options.size, section_ + ".minibatch")) {}

void Minibatches::for_each(int64_t rows, int64_t steps_taken,
                           const std::function<void(const Tensor&)>& step) const {
  // A batch has at least a row per rank, so no two pairs of step count and rank share a sum.
  Random random(context_.seed, section_, steps_taken + context_.ranks.rank());
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (int epoch = 0; epoch < epochs_; ++epoch) {
    for (int64_t i = rows - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1)]);
    // Equal parts, because Adam would give a last one of a few rows a full step of its noise.
    for (const Tensor& indices :
         upload(order, context_.device).tensor_split(1 + (rows - 1) / size_)) {
      step(indices);
    }
  }
}

}  // namespace keel
