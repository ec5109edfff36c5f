#include <keel/optimizers/minibatches.h>

#include <algorithm>
#include <numeric>

#include <keel/core/random.h>
#include <keel/tensors/transfer.h>

namespace keel {

Minibatches::Minibatches(const MinibatchOptions& options, const Context& context,
                         std::string section, bool in_sequences)
    : context_(context),
      section_(std::move(section)),
      epochs_(options.epochs),
      size_(context.ranks.share(options.size, section_ + ".minibatch")),
      run_(in_sequences ? std::clamp<int64_t>(options.size / 8, 1, size_) : 1) {}

States Minibatches::select(const States& states, const Tensor& indices) const {
  States some = states.select(indices);
  some.sequence = run_;
  return some;
}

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
  std::vector<int64_t> order(1 + (rows - 1) / run_);
  std::iota(order.begin(), order.end(), 0);
  for (int left = epochs_; left > 0; left -= kPassesPerUpload) {
    const int passes = std::min(left, kPassesPerUpload);
    std::vector<int64_t> orders;
    for (int pass = 0; pass < passes; ++pass) {
      for (int64_t i = std::ssize(order) - 1; i > 0; --i)
        std::swap(order[i], order[random.below(i + 1)]);
      const int64_t shift = run_ > 1 ? random.below(rows) : 0;  // So that no cut stays in place
      for (const int64_t run : order) {
        for (int64_t i = 0; i < run_; ++i) orders.push_back((shift + run * run_ + i) % rows);
      }
    }
    use(upload(orders, at::kCPU).view({passes, -1}));
  }
}

// Equal parts, because Adam would give a last one of a few rows a full step of its noise.
std::vector<Tensor> Minibatches::split(const Tensor& pass) const {
  const int64_t count = 1 + (pass.size(0) / run_ - 1) / (size_ / run_);
  if (run_ == 1) return pass.tensor_split(count);
  std::vector<Tensor> parts = pass.view({-1, run_}).tensor_split(count);
  for (Tensor& part : parts) part = part.flatten();
  return parts;
}

}  // namespace keel
