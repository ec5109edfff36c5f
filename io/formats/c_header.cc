#include <nlohmann/json.hpp>

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/io/formats/export.h>

namespace keel {
namespace {

// `@` stands for the name prefix.
constexpr std::string_view kLayerFunction = R"(
static inline void @_layer(const float* input, int inputs, const float* weight, const float* bias,
                           float* output, int outputs, int activate) {
  for (int j = 0; j < outputs; ++j) {
    double sum = (double)bias[j];
    for (int i = 0; i < inputs; ++i) sum += (double)input[i] * (double)weight[i * outputs + j];
    output[j] = (float)(activate ? @_ACTIVATION(sum) : sum);
  }
}
)";

constexpr std::string_view kTanh = R"(
/* By Lambert's continued fraction, so that libm is not needed. */
static inline double @_tanh(double x) {
  if (x > 10) return 1;
  if (x < -10) return -1;
  double tail = 41;
  for (int odd = 39; odd > 0; odd -= 2) tail = odd + x * x / tail;
  return x / tail;
}
)";

constexpr std::string_view kRelu = R"(
static inline double @_relu(double x) { return x < 0 ? 0 : x; }
)";

constexpr std::string_view kNormalize = R"(  for (int i = 0; i < @_observation_size; ++i) {
    const double x = ((double)observation[i] - @_mean[i]) * @_scale[i];
    v0[i] = (float)(x < -@_clip[0] ? -@_clip[0] : x > @_clip[0] ? @_clip[0] : x);
  }
)";

constexpr std::string_view kRemember = R"(  float a[3 * @_state_size], b[3 * @_state_size];
  @_layer(v0, @_observation_size, @_input_weight, @_input_bias, a, 3 * @_state_size, 0);
  @_layer(state, @_state_size, @_state_weight, @_state_bias, b, 3 * @_state_size, 0);
  for (int i = 0, j = @_state_size, k = 2 * @_state_size; i < @_state_size; ++i, ++j, ++k) {
    const float r = 0.5f + 0.5f * (float)@_tanh(0.5f * (a[i] + b[i]));
    const float z = 0.5f + 0.5f * (float)@_tanh(0.5f * (a[j] + b[j]));
    const float n = (float)@_tanh(a[k] + r * b[k]);
    v0[@_observation_size + i] = state[i] = n + z * (state[i] - n);
  }
)";

constexpr std::string_view kClipAction = R"(  for (int i = 0; i < @_action_size; ++i) {
    action[i] = out[i] < @_low[i] ? @_low[i] : out[i] > @_high[i] ? @_high[i] : out[i];
  }
)";

constexpr std::string_view kChoose =
    R"(  const int choices = (int)(sizeof out / sizeof out[0]) / @_action_size;
  for (int k = 0; k < @_action_size; ++k) {
    const float* logits = out + k * choices;
    int best = 0;
    for (int i = 1; i < choices; ++i) best = logits[i] > logits[best] ? i : best;
    action[k] = (float)best;
  }
)";

constexpr std::string_view kChooseAllowed =
    R"(  const int choices = (int)(sizeof out / sizeof out[0]) / @_action_size;
  for (int k = 0; k < @_action_size; ++k) {
    const float* logits = out + k * choices;
    const int count = (int)@_high[k] + 1;
    int best = 0;
    for (int i = 1; i < count; ++i) {
      if (action_mask[i] && (!action_mask[best] || logits[i] > logits[best])) best = i;
    }
    action[k] = (float)best;
    action_mask += count;
  }
)";

constexpr std::string_view kToControls = R"(
/* Turns an action into the actuators' controls, to be held for @_control_period[0] seconds. */
static inline void @_controls(const float* action, double* controls) {
  for (int i = 0; i < @_action_size; ++i) {
    const double x = @_control_offset[i] + @_control_scale[i] * (double)action[i];
    controls[i] = x < @_control_low[i] ? @_control_low[i] : x > @_control_high[i] ? @_control_high[i] : x;
  }
}

)";

// Letters, digits and underscores can neither end a comment nor start a directive.
std::string identifier(std::string text) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::ranges::replace_if(text, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  return !text.empty() && is_letter(text.front()) ? text : "policy_" + text;
}

template <typename Number, typename Values>
std::string table(const std::string& name, const Values& values) {
  constexpr bool kSingle = std::is_same_v<Number, float>;
  constexpr double kLargest = std::numeric_limits<float>::max();  // C has no literal for infinity.
  std::string text = concat("static const ", kSingle ? "float" : "double", " @_", name, '[',
                            values.size(), "] = {");
  for (size_t i = 0; i < values.size(); ++i) {
    const auto value = static_cast<Number>(std::clamp<double>(values[i], -kLargest, kLargest));
    std::array<char, 32> digits{};
    std::to_chars(digits.begin(), digits.end(), value, std::chars_format::scientific);
    text += concat(i % 4 == 0 ? "\n  " : " ", digits.data(), kSingle ? "f," : ",");
  }
  return text + "\n};\n";
}

// The numbers of a robot's interface as constants, and all of it in a comment.
std::string interface_section(const std::string& json) {
  if (json.empty()) return "";
  const auto interface = nlohmann::ordered_json::parse(json);
  std::string comment;
  for (const auto& [key, part] : interface.items()) {
    if (key == "start_qpos" || !part.is_structured()) {
      comment += concat(" * ", key, ": ", part.dump(), '\n');
      continue;
    }
    for (const auto& [name, item] : part.items())
      comment += concat(" * ", key, '[', name, "]: ", item.dump(-1, ' ', true), '\n');
  }
  // In JSON's strings these escapes mean the same, and in C they end no comment and form no
  // trigraph.
  for (const auto& [text, escaped] : {std::pair{"*/", R"(*\u002f)"},
                                      {"/*", R"(\u002f*)"},
                                      {"?", R"(\u003f)"},
                                      {"@", R"(\u0040)"}})
    comment = replace_all(comment, text, escaped);

  std::string text = concat("/* The robot's interface. An input's history comes newest first.\n",
                            comment, " */\nenum {\n");
  std::set<std::string> taken;
  for (const auto& input : interface["inputs"]) {
    std::string name = identifier("input_" + input["name"].get<std::string>());
    while (!taken.insert(name).second) name += '_';
    for (const char* const field : {"start", "size", "history"})
      text += concat("  @_", name, '_', field, " = ", input[field].dump(), ",\n");
  }
  text += "};\n" +
          table<double>("control_period", std::vector{interface["control_period"].get<double>()});
  const auto column = [&](const char* name, const char* path, double unlimited) {
    std::vector<double> values;
    for (const auto& control : interface["controls"]) {
      const auto& value = control[nlohmann::ordered_json::json_pointer(path)];
      values.push_back(value.is_null() ? unlimited : value.get<double>());
    }
    return table<double>(name, values);
  };
  return concat(text, column("control_offset", "/offset", 0), column("control_scale", "/scale", 0),
                column("control_low", "/range/0", -kInfinity),
                column("control_high", "/range/1", kInfinity), kToControls);
}

}  // namespace

std::string to_c_header(const DeployedPolicy& policy, const std::string& name) {
  if (!policy.network.encoders.empty())
    throw InputError("a C header cannot hold a policy that takes images; export it with --onnx");
  const bool discrete = policy.spaces.choices > 0;
  const bool masked = policy.spaces.channels.action_mask;
  std::string tables = table<double>("mean", policy.mean) + table<double>("scale", policy.scale) +
                       table<double>("clip", std::vector{policy.clip});
  if (!discrete) tables += table<float>("low", policy.spaces.action.low);
  if (!discrete || masked) tables += table<float>("high", policy.spaces.action.high);
  const std::vector<Network::Layer>& layers = policy.network.layers;
  const std::optional<Network::Gru>& gru = policy.network.gru;
  std::string body =
      concat("  float v0[", layers[0].inputs, "];\n", kNormalize, gru ? kRemember : "");
  if (gru) {
    tables += table<float>("input_weight", gru->input.weight) +
              table<float>("input_bias", gru->input.bias) +
              table<float>("state_weight", gru->state.weight) +
              table<float>("state_bias", gru->state.bias);
  }
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool hidden = i + 1 < layers.size();
    const std::string output = hidden ? concat('v', i + 1) : "out";
    tables += table<float>(concat("weight", i), layers[i].weight) +
              table<float>(concat("bias", i), layers[i].bias);
    body += concat("  float ", output, '[', layers[i].outputs, "];\n  @_layer(v", i, ", ",
                   layers[i].inputs, ", @_weight", i, ", @_bias", i, ", ", output, ", ",
                   layers[i].outputs, ", ", hidden ? 1 : 0, ");\n");
  }
  const std::string pattern =
      concat("/* A policy for ", identifier(policy.task), ", exported by Keel.\n",
             " * @_act turns a raw observation into the action that the task takes",
             discrete ? ": the number of a choice" : "",
             gru ? ".\n * It updates `state`, which must be all zeros at an episode's start" : "",
             ". */\n#ifndef KEEL_@_H\n#define KEEL_@_H\n\n",
             "enum { @_observation_size = ", policy.spaces.observation.size(),
             ", @_action_size = ", policy.spaces.action.size(),
             gru ? concat(", @_state_size = ", gru->state.inputs) : "", " };\n\n",
             interface_section(policy.interface), tables, kTanh, kRelu,
             replace_all(std::string(kLayerFunction), "ACTIVATION",
                         policy.network.activation == Activation::kTanh ? "tanh" : "relu"),
             "\nstatic inline void @_act(const float* observation, ",
             masked ? "const unsigned char* action_mask, " : "", gru ? "float* state, " : "",
             "float* action) {\n", body,
             masked     ? kChooseAllowed
             : discrete ? kChoose
                        : kClipAction,
             "}\n\n#endif\n");

  return replace_all(pattern, "@", identifier(name));
}

}  // namespace keel
