#include <keel/nn/tiled_pass.h>

#include <ATen/ops/cat.h>

#include <algorithm>

#include <keel/tensors/device.h>

namespace keel {
namespace {

class TiledPass : public MlpPass {
 public:
  TiledPass(const StateNetwork& network, Tensor weights, const States& states, ThreadPool& pool)
      : network_(network),
        weights_(std::move(weights)),
        states_(network.gru() ? states : states.unordered()),
        pool_(pool) {
    constexpr int64_t kFloatsInCache = 1 << 19;
    constexpr int64_t kMostKeptFloats = 1 << 23;
    constexpr int64_t kSideBySide =
        4;  // Fewer sequences would leave a step waiting for its matrix.
    int64_t floats = 0;
    for (const Convolutions& encoder : network.encoders()) floats += encoder.padded_size();
    const int64_t rows = states_.rows();
    const int64_t most_rows = floats > 0 ? std::clamp<int64_t>(kFloatsInCache / floats, 16, 256)
                                         : std::max<int64_t>(256, kSideBySide * states_.steps());
    tiles_ = weights_.is_cpu() ? std::min(1 + (rows - 1) / most_rows, states_.sequences()) : 1;
    if (weights_.is_cpu() && floats == 0 && rows >= 256)
      tiles_ = std::max(tiles_, std::min<int64_t>(2, states_.sequences()));
    kept_.resize(!weights_.is_cpu() || rows * floats <= kMostKeptFloats ? tiles_ : 0);
    std::vector<Tensor> outputs(tiles_);
    memories_.resize(network.gru() ? tiles_ : 0);
    for_each_tile([&](int64_t /*shard*/, int64_t tile, const StateLayers& layers) {
      outputs[tile] = layers.top.output();
      if (layers.gru) memories_[tile] = layers.gru->output();
    });
    output_ = at::cat(outputs);
  }

  [[nodiscard]] const Tensor& output() const override { return output_; }
  [[nodiscard]] Tensor memory() const override {
    return memories_.empty() ? Tensor() : at::cat(memories_);
  }

  [[nodiscard]] Tensor jacobian_times(const Tensor& direction) const override {
    std::vector<Tensor> tangents(tiles_);
    for_each_tile([&](int64_t /*shard*/, int64_t tile, const StateLayers& layers) {
      tangents[tile] = layers.push_forward(direction);
    });
    return at::cat(tangents);
  }

  [[nodiscard]] Tensor transposed_jacobian_times(const Tensor& sensitivity) const override {
    return pull_back([&](int64_t tile, const StateLayers&) {
      return sensitivity.slice(0, start_of(tile), start_of(tile + 1));
    });
  }

  [[nodiscard]] Tensor metric_times(const Tensor& direction, const Metric& metric) const override {
    return pull_back([&](int64_t tile, const StateLayers& layers) {
      return metric(layers.push_forward(direction), start_of(tile));
    });
  }

  [[nodiscard]] Tensor gauss_newton_times(const Tensor& direction,
                                          const Tensor& diagonal) const override {
    return metric_times(direction, [&](const Tensor& tangent, int64_t first) {
      return tangent.mul_(diagonal.narrow(0, first, tangent.size(0)));
    });
  }

 private:
  static constexpr int64_t kMostShards = 16;  // A fixed number, so that sums keep their order.

  [[nodiscard]] int64_t shards() const { return std::min(tiles_, kMostShards); }
  [[nodiscard]] int64_t start_of(int64_t tile) const {
    return tile * states_.sequences() / tiles_ * states_.steps();
  }

  void for_each_tile(const std::function<void(int64_t, int64_t, const StateLayers&)>& work) const {
    const auto run = [&](int64_t shard) {
      use_one_tensor_thread();
      for (int64_t tile = shard; tile < tiles_; tile += shards()) {
        std::unique_ptr<StateLayers> passing;
        std::unique_ptr<StateLayers>& layers = kept_.empty() ? passing : kept_[tile];
        if (!layers) {
          layers = std::make_unique<StateLayers>(network_, weights_,
                                                 states_.slice(start_of(tile), start_of(tile + 1)));
        }
        work(shard, tile, *layers);
      }
    };
    shards() == 1 ? run(0) : pool_.for_each(shards(), run);
  }

  [[nodiscard]] Tensor pull_back(
      const std::function<Tensor(int64_t, const StateLayers&)>& sensitivity_of) const {
    std::vector<Tensor> sums(shards());
    for_each_tile([&](int64_t shard, int64_t tile, const StateLayers& layers) {
      const Tensor own = layers.pull_back(sensitivity_of(tile, layers));
      sums[shard] = sums[shard].defined() ? sums[shard].add_(own) : own;
    });
    for (size_t shard = 1; shard < sums.size(); ++shard) sums.front().add_(sums[shard]);
    return sums.front();
  }

  const StateNetwork& network_;
  Tensor weights_;
  States states_;
  ThreadPool& pool_;
  int64_t tiles_;
  // Empty if each product computes them again
  mutable std::vector<std::unique_ptr<StateLayers>> kept_;
  std::vector<Tensor> memories_;
  Tensor output_;
};

}  // namespace

StateLayers::StateLayers(const StateNetwork& network, const Tensor& weights, const States& states)
    : top(network.mlp().layers(network.mlp_part(weights)), network.mlp().activation(),
          /*activates_last=*/false, inputs_of_top(network, weights, states)),
      network_(network),
      numbers_(states.observations.size(1)) {}

Tensor StateLayers::inputs_of_top(const StateNetwork& network, const Tensor& weights,
                                  const States& states) {
  std::vector<Tensor> parts = {states.observations};
  for (size_t i = 0; i < network.encoders().size(); ++i) {
    encoders.push_back(
        network.encoders()[i].pass(network.image_part(weights, i), states.images.at(i)));
    parts.push_back(encoders.back().output());
  }
  Tensor features = at::cat(parts, 1);  // A copy, since MKL's last bits depend on alignment.
  const std::optional<Gru>& cell = network.gru();
  if (!cell) return features;
  return at::cat(
      {features, gru.emplace(cell->layers(network.gru_part(weights)), features, states).output()},
      1);
}

Tensor StateLayers::push_forward(const Tensor& direction) const {
  std::vector<Tensor> changes = {direction.new_zeros({top.output().size(0), numbers_})};
  for (size_t i = 0; i < encoders.size(); ++i) {
    changes.push_back(
        encoders[i].push_forward(network_.encoders()[i].layers(network_.image_part(direction, i))));
  }
  if (const std::optional<Gru>& cell = network_.gru(); cell && gru) {
    changes.push_back(gru->push_forward(cell->layers(network_.gru_part(direction)),
                                        encoders.empty() ? Tensor() : at::cat(changes, 1)));
  }
  return top.push_forward(network_.mlp().layers(network_.mlp_part(direction)), at::cat(changes, 1));
}

Tensor StateLayers::pull_back(const Tensor& sensitivity) const {
  Tensor to_inputs;
  std::vector<Tensor> pieces = top.pull_back(sensitivity, &to_inputs);
  const auto prepend = [&](const std::vector<Tensor>& more) {
    pieces.insert(pieces.begin(), more.begin(), more.end());
  };
  int64_t end = numbers_ + Convolutions::kFeatures * std::ssize(encoders);
  if (gru) {
    prepend(gru->pull_back(to_inputs.slice(1, end),
                           encoders.empty() ? Tensor() : to_inputs.slice(1, 0, end)));
  }
  for (size_t i = encoders.size(); i-- > 0; end -= Convolutions::kFeatures)
    prepend(encoders[i].pull_back(to_inputs.slice(1, end - Convolutions::kFeatures, end)));
  return at::cat(pieces);
}

std::unique_ptr<MlpPass> make_tiled_pass(const StateNetwork& network, const Tensor& weights,
                                         const States& states, ThreadPool& pool) {
  return std::make_unique<TiledPass>(network, weights, states, pool);
}

}  // namespace keel
