#include <keel/nn/tiled_pass.h>

#include <ATen/ops/cat.h>
#include <ATen/ops/zeros_like.h>

#include <algorithm>

#include <keel/tensors/device.h>

namespace keel {
namespace {

Tensor features_of(const StateNetwork& network, const Tensor& weights, const States& states,
                   std::vector<LayerPass>& encoders) {
  std::vector<Tensor> parts = {states.observations};
  for (size_t i = 0; i < network.encoders().size(); ++i) {
    encoders.push_back(
        network.encoders()[i].pass(network.image_part(weights, i), states.images.at(i)));
    parts.push_back(encoders.back().output());
  }
  return at::cat(parts, 1);
}

class TiledPass : public MlpPass {
 public:
  TiledPass(const StateNetwork& network, Tensor weights, States states, ThreadPool& pool)
      : network_(network), weights_(std::move(weights)), states_(std::move(states)), pool_(pool) {
    constexpr int64_t kFloatsInCache = 1 << 19;
    constexpr int64_t kMostKeptFloats = 1 << 23;
    int64_t floats = 0;
    for (const Convolutions& encoder : network.encoders()) floats += encoder.padded_size();
    const int64_t rows = states_.rows();
    const int64_t most_rows = std::clamp<int64_t>(kFloatsInCache / floats, 16, 256);
    tiles_ = weights_.is_cpu() ? 1 + (rows - 1) / most_rows : 1;
    kept_.resize(!weights_.is_cpu() || rows * floats <= kMostKeptFloats ? tiles_ : 0);
    std::vector<Tensor> outputs(tiles_);
    for_each_tile([&](int64_t /*shard*/, int64_t tile, const StateLayers& layers) {
      outputs[tile] = layers.top.output();
      if (!kept_.empty()) kept_[tile] = layers;
    });
    output_ = at::cat(outputs);
  }

  [[nodiscard]] const Tensor& output() const override { return output_; }

  [[nodiscard]] Tensor jacobian_times(const Tensor& direction) const override {
    std::vector<Tensor> tangents(tiles_);
    for_each_tile([&](int64_t /*shard*/, int64_t tile, const StateLayers& layers) {
      tangents[tile] = push_forward(layers, direction);
    });
    return at::cat(tangents);
  }

  [[nodiscard]] Tensor transposed_jacobian_times(const Tensor& sensitivity) const override {
    return pull_back([&](int64_t tile, const StateLayers&) { return rows_of(sensitivity, tile); });
  }

  [[nodiscard]] Tensor metric_times(const Tensor& direction, const Metric& metric) const override {
    return pull_back([&](int64_t tile, const StateLayers& layers) {
      return metric(push_forward(layers, direction), start_of(tile));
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
  [[nodiscard]] int64_t start_of(int64_t tile) const { return tile * states_.rows() / tiles_; }
  [[nodiscard]] Tensor rows_of(const Tensor& all, int64_t tile) const {
    return all.slice(0, start_of(tile), start_of(tile + 1));
  }

  void for_each_tile(const std::function<void(int64_t, int64_t, const StateLayers&)>& work) const {
    const auto run = [&](int64_t shard) {
      use_one_tensor_thread();
      for (int64_t tile = shard; tile < tiles_; tile += shards()) {
        const std::optional<StateLayers> kept = kept_.empty() ? std::nullopt : kept_[tile];
        work(shard, tile,
             kept ? *kept
                  : StateLayers(network_, weights_,
                                states_.slice(start_of(tile), start_of(tile + 1))));
      }
    };
    shards() == 1 ? run(0) : pool_.for_each(shards(), run);
  }

  [[nodiscard]] Tensor push_forward(const StateLayers& layers, const Tensor& direction) const {
    const int64_t rows = layers.top.output().size(0);
    std::vector<Tensor> changes = {direction.new_zeros({rows, states_.observations.size(1)})};
    for (size_t i = 0; i < layers.encoders.size(); ++i) {
      changes.push_back(layers.encoders[i].push_forward(
          network_.encoders()[i].layers(network_.image_part(direction, i))));
    }
    return layers.top.push_forward(network_.mlp().layers(network_.mlp_part(direction)),
                                   at::cat(changes, 1));
  }

  [[nodiscard]] Tensor pull_back(
      const std::function<Tensor(int64_t, const StateLayers&)>& sensitivity_of) const {
    std::vector<Tensor> sums(shards());
    for_each_tile([&](int64_t shard, int64_t tile, const StateLayers& layers) {
      Tensor to_inputs;
      const std::vector<Tensor> top =
          layers.top.pull_back(sensitivity_of(tile, layers), &to_inputs);
      std::vector<Tensor> pieces;
      int64_t column = states_.observations.size(1);
      for (const LayerPass& encoder : layers.encoders) {
        const Tensor own = to_inputs.narrow(1, column, Convolutions::kFeatures);
        std::ranges::copy(encoder.pull_back(own), std::back_inserter(pieces));
        column += Convolutions::kFeatures;
      }
      pieces.insert(pieces.end(), top.begin(), top.end());
      sums[shard] = sums[shard].defined() ? sums[shard].add_(at::cat(pieces)) : at::cat(pieces);
    });
    for (size_t shard = 1; shard < sums.size(); ++shard) sums.front().add_(sums[shard]);
    return sums.front();
  }

  const StateNetwork& network_;
  Tensor weights_;
  States states_;
  ThreadPool& pool_;
  int64_t tiles_;
  std::vector<std::optional<StateLayers>> kept_;  // Empty if each product computes them again
  Tensor output_;
};

}  // namespace

StateLayers::StateLayers(const StateNetwork& network, const Tensor& weights, const States& states)
    : top(network.mlp().layers(network.mlp_part(weights)), network.mlp().activation(),
          /*activates_last=*/false, features_of(network, weights, states, encoders)) {}

std::unique_ptr<MlpPass> make_tiled_pass(const StateNetwork& network, const Tensor& weights,
                                         const States& states, ThreadPool& pool) {
  return std::make_unique<TiledPass>(network, weights, states, pool);
}

}  // namespace keel
