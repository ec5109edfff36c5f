#include <algorithm>

#include <keel/core/text.h>
#include <keel/io/formats/export.h>
#include <keel/io/formats/protobuf.h>

// The field numbers are those of onnx.proto.
namespace keel {
namespace {

enum ElementType : uint8_t { kFloat = 1, kInt64 = 7 };

Message attribute(std::string_view name, int64_t value) {
  constexpr int kIntegerAttribute = 2;
  return Message().text(1, name).integer(3, value).integer(20, kIntegerAttribute);
}

Message port(std::string_view name, ElementType type, int64_t width) {
  Message shape = Message().message(1, Message().text(2, "batch"));
  if (width > 0) shape.message(1, Message().integer(1, width));
  const Message tensor = Message().integer(1, type).message(2, shape);
  return Message().text(1, name).message(2, Message().message(1, tensor));
}

// A graph in which each node takes the output of the one before.
class Chain {
 public:
  explicit Chain(std::string input) : current_(std::move(input)) {}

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

}  // namespace

std::string to_onnx(const DeployedPolicy& policy) {
  Chain chain("observation");
  // Many runtimes lack float64. Subtracting the mean in two parts keeps a large one's precision.
  const std::vector<float> high(policy.mean.begin(), policy.mean.end());
  std::vector<float> low(high.size());
  std::ranges::transform(policy.mean, high, low.begin(), std::minus<double>());
  chain.add("Sub", {chain.constant(high)});
  chain.add("Sub", {chain.constant(low)});
  chain.add("Mul", {chain.constant(std::vector<float>(policy.scale.begin(), policy.scale.end()))});
  chain.clip(Box::symmetric(1, policy.clip));
  for (const Network::Layer& layer : policy.network.layers) {
    chain.add("Gemm", {chain.constant(layer.weight, {layer.inputs, layer.outputs}),
                       chain.constant(layer.bias)});
    if (&layer == &policy.network.layers.back()) break;
    chain.add(policy.network.activation == Activation::kTanh ? "Tanh" : "Relu");
  }
  if (const int64_t actions = policy.spaces.action.size(); policy.spaces.choices > 0) {
    if (actions > 1)
      chain.add("Reshape", {chain.constant<int64_t>({-1, actions, policy.spaces.choices})});
    chain.add("ArgMax", {}, {attribute("axis", actions > 1 ? 2 : 1), attribute("keepdims", 0)},
              "action");
    chain.graph().message(12, port("action", kInt64, actions > 1 ? actions : 0));
  } else {
    chain.clip(policy.spaces.action, "action");
    chain.graph().message(12, port("action", kFloat, policy.spaces.action.size()));
  }
  chain.graph()
      .text(2, "policy")
      .message(11, port("observation", kFloat, policy.spaces.observation.size()));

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
