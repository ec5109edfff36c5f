#include <keel/optimizers/minibatches.h>

#include <algorithm>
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
  shuffle(rows, steps_taken,
          [&](const Tensor& orders) { for_each(send(orders, context_.device), step); });
}

void Minibatches::for_each(const Tensor& orders,
                           const std::function<void(const Tensor&)>& step) const {
  for (const Tensor& order : orders.unbind()) std::ranges::for_each(split(order), step);
}

void Minibatches::for_each_of(const std::vector<Tensor>& columns, const Tensor& orders,
                              const std::function<void(const std::vector<Tensor>&)>& step) const {
  for (const Tensor& order : orders.unbind()) {
    std::vector<std::vector<Tensor>> minibatches;
    for (const Tensor& column : columns) {
      const std::vector<Tensor> parts = split(column.index_select(0, order));
      minibatches.resize(parts.size());
      for (size_t i = 0; i < parts.size(); ++i) minibatches[i].push_back(parts[i]);
    }
    std::ranges::for_each(minibatches, step);
  }
}

void Minibatches::shuffle(int64_t rows, int64_t steps_taken,
                          const std::function<void(const Tensor&)>& use) const {
  constexpr int kPassesPerUpload = 16;
  // A batch has at least a row per rank, so no two pairs of step count and rank share a sum.
  Random random(context_.seed, section_, steps_taken + context_.ranks.rank());
  std::vector<int64_t> order(rows);
  std::iota(order.begin(), order.end(), 0);
  for (int left = epochs_; left > 0; left -= kPassesPerUpload) {
    const int passes = std::min(left, kPassesPerUpload);
    std::vector<int64_t> orders;
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t i = rows - 1; i > 0; --i) std::swap(order[i], order[random.below(i + 1)]);
      orders.insert(orders.end(), order.begin(), order.end());
    }
    use(upload(orders, at::kCPU).view({passes, rows}));
  }
}

// Equal parts, because Adam would give a last one of a few rows a full step of its noise.
std::vector<Tensor> Minibatches::split(const Tensor& pass) const {
  return pass.tensor_split(1 + (pass.size(0) - 1) / size_);
}

}  // namespace keel
