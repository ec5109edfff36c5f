#include <keel/nn/state_network.h>

#include <ATen/ops/cat.h>

#include <keel/core/text.h>
#include <keel/nn/tiled_pass.h>

namespace keel {

StateNetwork::StateNetwork(const Context& context, const MlpOptions& options, int64_t outputs,
                           int64_t recurrent)
    : mlp_(context.spaces.observation.size() + recurrent +
               Convolutions::kFeatures * std::ssize(context.spaces.channels.images),
           options, outputs, context.batch_rows) {
  std::vector<ImageScaling> scalings = context.image_scalings;
  scalings.resize(context.spaces.channels.images.size());
  for (const Image& image : context.spaces.channels.images) {
    encoders_.emplace_back(image, scalings[encoders_.size()], context.device);
    starts_.push_back(starts_.back() + encoders_.back().size());
  }
  if (recurrent == 0) return;
  gru_.emplace(mlp_.widths().front() - recurrent, recurrent, context.batch_rows);
  starts_.push_back(starts_.back() + gru_->size());
}

std::vector<Mlp::Layer> StateNetwork::input_layers(const Tensor& weights) const {
  std::vector<Mlp::Layer> layers = {mlp_.layers(mlp_part(weights)).front()};
  if (gru_) layers.push_back(gru_->layers(gru_part(weights)).input);
  return layers;
}

Tensor StateNetwork::initial_weights(Random random, double output_gain) const {
  std::vector<Tensor> parts;
  parts.reserve(starts_.size());
  for (const Convolutions& encoder : encoders_) parts.push_back(encoder.initial_weights(random));
  if (gru_) parts.push_back(gru_->initial_weights(random));
  parts.push_back(mlp_.initial_weights(random, output_gain));
  return at::cat(parts);
}

StateNetwork::Result StateNetwork::forward(const Tensor& weights, const States& states) const {
  if (is_plain()) return {mlp_.forward(weights, states.observations)};
  const StateLayers layers(*this, weights, states);
  return {layers.top.output(), layers.gru ? layers.gru->output() : Tensor()};
}

std::unique_ptr<MlpPass> StateNetwork::pass(const Tensor& weights, const States& states,
                                            ThreadPool& pool) const {
  if (is_plain()) return mlp_.pass(weights, states.observations, pool);
  return make_tiled_pass(*this, weights.detach(), states, pool);
}

Network StateNetwork::network(const Tensor& weights) const {
  Network copy = mlp_.network(mlp_part(weights));
  for (size_t i = 0; i < encoders_.size(); ++i)
    copy.encoders.push_back(encoders_[i].encoder(image_part(weights, i)));
  if (gru_) copy.gru = gru_->copy(gru_part(weights));
  return copy;
}

void StateNetwork::visit(const State& state, const Tensor& weights) {
  mlp_.visit(state, mlp_part(weights));
  if (gru_) gru_->visit(state.scope("gru"), gru_part(weights));
  for (size_t i = 0; i < encoders_.size(); ++i)
    encoders_[i].visit(state.scope(concat("image", i)), image_part(weights, i));
}

}  // namespace keel
