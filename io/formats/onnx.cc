#include <algorithm>

#include <keel/core/action_mask.h>
#include <keel/core/text.h>
#include <keel/io/formats/export.h>
#include <keel/io/formats/protobuf.h>

// The field numbers are those of onnx.proto.
namespace keel {
namespace {

using Shape = std::vector<int64_t>;

enum ElementType : uint8_t { kFloat = 1, kUint8 = 2, kInt64 = 7, kBool = 9 };

Message attribute(std::string_view name, int64_t value) {
  constexpr int kIntegerAttribute = 2;
  return Message().text(1, name).integer(3, value).integer(20, kIntegerAttribute);
}

Message list_attribute(std::string_view name, const Shape& values) {
  constexpr int kIntegersAttribute = 7;
  Message result = Message().text(1, name);
  for (const int64_t value : values) result.integer(8, value);
  return result.integer(20, kIntegersAttribute);
}

Message port(std::string_view name, ElementType type, const Shape& row) {
  Message shape = Message().message(1, Message().text(2, "batch"));
  for (const int64_t size : row) shape.message(1, Message().integer(1, size));
  const Message tensor = Message().integer(1, type).message(2, shape);
  return Message().text(1, name).message(2, Message().message(1, tensor));
}

// A graph in which each node takes the output of the one before, or the last input.
class Chain {
 public:
  void input(const std::string& name, ElementType type, const Shape& row) {
    graph_.message(11, port(name, type, row));
    current_ = name;
  }
  [[nodiscard]] const std::string& current() const { return current_; }

  template <typename Number>
  std::string constant(const std::vector<Number>& values, std::vector<int64_t> shape = {}) {
    if (shape.empty()) shape = {std::ssize(values)};
    std::string name = concat("constant", count_++);
    Message tensor;
    for (const int64_t size : shape) tensor.integer(1, size);
    tensor.integer(2, std::is_integral_v<Number> ? kInt64 : kFloat).text(8, name);
    graph_.message(5, tensor.text(9, bytes_of(values.data(), values.size())));
    return name;
  }

  void add(std::string_view operation, const std::vector<std::string>& constants = {},
           const std::vector<Message>& attributes = {}, const std::string& output = "") {
    Message node = Message().text(1, current_);
    for (const std::string& name : constants) node.text(1, name);
    current_ = output.empty() ? concat("value", count_++) : output;
    node.text(2, current_).text(4, operation);
    for (const Message& each : attributes) node.message(5, each);
    graph_.message(1, node);
  }

  // Adds a node that takes `first`, and returns its output.
  std::string of(const std::string& first, std::string_view operation,
                 const std::vector<std::string>& others = {}) {
    current_ = first;
    add(operation, others);
    return current_;
  }
  std::string dense(const std::string& input, const Network::Layer& layer) {
    return of(input, "Gemm",
              {constant(layer.weight, {layer.inputs, layer.outputs}), constant(layer.bias)});
  }

  void join(const std::vector<std::string>& values) {
    current_ = values.front();
    add("Concat", {values.begin() + 1, values.end()}, {attribute("axis", 1)});
  }

  void clip(const Box& box, const std::string& output = "") {
    add("Max", {constant(std::vector<float>(box.low.begin(), box.low.end()))});
    add("Min", {constant(std::vector<float>(box.high.begin(), box.high.end()))}, {}, output);
  }

  Message& graph() { return graph_; }

 private:
  Message graph_;
  std::string current_;
  int count_ = 0;
};

void add_numbers(Chain& chain, const DeployedPolicy& policy) {
  chain.input("observation", kFloat, {policy.spaces.observation.size()});
  // Many runtimes lack float64. Subtracting the mean in two parts keeps a large one's precision.
  const std::vector<float> high(policy.mean.begin(), policy.mean.end());
  std::vector<float> low(high.size());
  std::ranges::transform(policy.mean, high, low.begin(), std::minus<double>());
  chain.add("Sub", {chain.constant(high)});
  chain.add("Sub", {chain.constant(low)});
  chain.add("Mul", {chain.constant(std::vector<float>(policy.scale.begin(), policy.scale.end()))});
  chain.clip(Box::symmetric(1, policy.clip));
}

void add_convolution(Chain& chain, const Network::Convolution& convolution) {
  const auto& [height, width, layer] = convolution;
  const int64_t channels = layer.inputs / height / width;
  std::vector<float> kernel;  // [outputs, channels, height, width]
  for (int64_t output = 0; output < layer.outputs; ++output) {
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t place = 0; place < height * width; ++place)
        kernel.push_back(layer.weight[(place * channels + channel) * layer.outputs + output]);
    }
  }
  chain.add("Conv",
            {chain.constant(kernel, {layer.outputs, channels, height, width}),
             chain.constant(layer.bias)},
            {list_attribute("strides", {height, width})});
  chain.add("Relu");
}

void add_image(Chain& chain, const Image& image, const Network::Encoder& encoder) {
  chain.input(image.name, image.is_float ? kFloat : kUint8, image.shape);
  chain.add("Cast", {}, {attribute("to", kFloat)});
  chain.add("Sub", {chain.constant(encoder.scaling.mean, image.shape)});
  chain.add("Mul", {chain.constant<float>({encoder.scaling.scale})});
  const auto [before, height, width, after] = image.layout();
  chain.add("Reshape", {chain.constant<int64_t>({-1, before, height, width, after})});
  chain.add("Transpose", {}, {list_attribute("perm", {0, 1, 4, 2, 3})});
  chain.add("Reshape", {chain.constant<int64_t>({-1, before * after, height, width})});
  int64_t padded_height = 1;
  int64_t padded_width = 1;
  for (const Network::Convolution& convolution : encoder.convolutions) {
    padded_height *= convolution.height;
    padded_width *= convolution.width;
  }
  chain.add(
      "Pad",
      {chain.constant<int64_t>({0, 0, 0, 0, 0, 0, padded_height - height, padded_width - width})});
  for (const Network::Convolution& convolution : encoder.convolutions)
    add_convolution(chain, convolution);
  chain.add("Flatten");
}

void add_mask(Chain& chain, const Spaces& spaces) {
  const std::string logits = chain.current();
  chain.input("action_mask", kBool, {mask_size(spaces)});
  Shape columns;  // A logit that only pads is never the largest, whichever column it gets.
  int64_t start = 0;
  for (const double highest : spaces.action.high) {
    for (int choice = 0; choice < spaces.choices; ++choice)
      columns.push_back(start + (choice <= highest ? choice : 0));
    start += static_cast<int64_t>(highest) + 1;
  }
  chain.add("Gather", {chain.constant(columns)}, {attribute("axis", 1)});
  chain.add("Where", {logits, chain.constant<float>({std::numeric_limits<float>::lowest()})});
}

// In plain operators, which more runtimes have than they have GRU.
void add_gru(Chain& chain, const Network::Gru& gru) {
  const int64_t width = gru.state.inputs;
  const std::string features = chain.current();
  const std::string a = chain.dense(features, gru.input);
  const std::string b = chain.dense("state", gru.state);
  const auto part = [&](const std::string& sums, int64_t index) {
    return chain.of(sums, "Slice",
                    {chain.constant<int64_t>({index * width}),
                     chain.constant<int64_t>({(index + 1) * width}), chain.constant<int64_t>({1})});
  };
  const std::string gates = chain.of(chain.of(a, "Add", {b}), "Sigmoid");
  const std::string r = part(gates, 0);
  const std::string z = part(gates, 1);
  const std::string recalled = chain.of(part(b, 2), "Mul", {r});
  const std::string n = chain.of(chain.of(part(a, 2), "Add", {recalled}), "Tanh");
  chain.of("state", "Sub", {n});
  chain.add("Mul", {z});
  chain.add("Add", {n}, {}, "next_state");
  chain.join({features, "next_state"});
}

}  // namespace

std::string to_onnx(const DeployedPolicy& policy) {
  Chain chain;
  std::vector<std::string> features;
  if (policy.spaces.observation.size() > 0) {
    add_numbers(chain, policy);
    features.push_back(chain.current());
  }
  for (size_t i = 0; i < policy.network.encoders.size(); ++i) {
    add_image(chain, policy.spaces.channels.images[i], policy.network.encoders[i]);
    features.push_back(chain.current());
  }
  if (features.size() > 1) chain.join(features);
  const std::optional<Network::Gru>& gru = policy.network.gru;
  if (gru) add_gru(chain, *gru);
  for (const Network::Layer& layer : policy.network.layers) {
    chain.dense(chain.current(), layer);
    if (&layer == &policy.network.layers.back()) break;
    chain.add(policy.network.activation == Activation::kTanh ? "Tanh" : "Relu");
  }
  if (policy.spaces.channels.action_mask) add_mask(chain, policy.spaces);
  if (const int64_t actions = policy.spaces.action.size(); policy.spaces.choices > 0) {
    if (actions > 1)
      chain.add("Reshape", {chain.constant<int64_t>({-1, actions, policy.spaces.choices})});
    chain.add("ArgMax", {}, {attribute("axis", actions > 1 ? 2 : 1), attribute("keepdims", 0)},
              "action");
    chain.graph().message(12, port("action", kInt64, actions > 1 ? Shape{actions} : Shape()));
  } else {
    chain.clip(policy.spaces.action, "action");
    chain.graph().message(12, port("action", kFloat, {policy.spaces.action.size()}));
  }
  if (gru) {
    chain.input("state", kFloat, {gru->state.inputs});
    chain.graph().message(12, port("next_state", kFloat, {gru->state.inputs}));
  }
  chain.graph().text(2, "policy");

  constexpr int kIrVersion = 7;
  constexpr int kOperatorSet = 13;
  Message model;
  model.integer(1, kIrVersion)
      .text(2, "keel")
      .text(6, policy.task)
      .message(7, chain.graph())
      .message(8, Message().integer(2, kOperatorSet));
  if (!policy.interface.empty())
    model.message(14, Message().text(1, "keel").text(2, policy.interface));
  return model.bytes();
}

}  // namespace keel
