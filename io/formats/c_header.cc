#include <algorithm>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/io/formats/c_text.h>
#include <keel/io/formats/export.h>

namespace keel {
namespace {

constexpr std::string_view kFunctions = R"(
/* It goes by the bits, so that -ffast-math cannot remove it. */
static inline int @_is_finite(const float* values, int count) {
  for (int i = 0; i < count; ++i) {
    const volatile union { float number; @_bits bits; } value = {values[i]};
    if ((value.bits & 0x7f800000u) == 0x7f800000u) return 0;
  }
  return 1;
}

static inline float @_clamp(float x, float low, float high) {
  return x < low ? low : x > high ? high : x;
}

/* By Lambert's continued fraction, so that libm is not needed. */
static inline float @_tanh(float x) {
  const float held = @_clamp(x, -9.0f, 9.0f);
  float tail = 29.0f;
  for (float odd = 27.0f; odd > 0.0f; odd -= 2.0f) tail = odd + held * held / tail;
  return held / tail;
}

static inline void @_layer(const float* input, int inputs, const float* weight, const float* bias,
                           float* output, int outputs, int activate) {
  for (int j = 0; j < outputs; ++j) {
    float sum = 0.0f;
    for (int i = 0; i < inputs; ++i) sum += input[i] * weight[i * outputs + j];
    sum += bias[j];
    output[j] = activate ? ACTIVATION : sum;
  }
}
)";

// Subtracting the mean in two parts keeps a large one's precision.
constexpr std::string_view kNormalize = R"(  for (int i = 0; i < @_observation_size; ++i) {
    const volatile float rough = observation[i] - @_mean[i];
    v0[i] = @_clamp((rough - @_mean_rest[i]) * @_scale[i], -@_clip[0], @_clip[0]);
  }
)";

constexpr std::string_view kRemember = R"(  float a[3 * @_state_size], b[3 * @_state_size];
  @_layer(v0, @_observation_size, @_input_weight, @_input_bias, a, 3 * @_state_size, 0);
  @_layer(state, @_state_size, @_state_weight, @_state_bias, b, 3 * @_state_size, 0);
  for (int i = 0, j = @_state_size, k = 2 * @_state_size; i < @_state_size; ++i, ++j, ++k) {
    const float r = 0.5f + 0.5f * @_tanh(0.5f * (a[i] + b[i]));
    const float z = 0.5f + 0.5f * @_tanh(0.5f * (a[j] + b[j]));
    const float n = @_tanh(a[k] + r * b[k]);
    v0[@_observation_size + i] = n + z * (state[i] - n);
  }
)";

constexpr std::string_view kCheck = R"(  const int outputs = (int)(sizeof out / sizeof out[0]);
  const int fault = !@_is_finite(observation, @_observation_size) || !@_is_finite(out, outputs);
  for (int i = 0; fault && i < outputs; ++i) out[i] = 0.0f;
)";

constexpr std::string_view kKeepState =
    "  for (int i = 0; !fault && i < @_state_size; ++i) state[i] = v0[@_observation_size + i];\n";

constexpr std::string_view kClipAction =
    "  for (int i = 0; i < outputs; ++i) action[i] = @_clamp(out[i], @_low[i], @_high[i]);\n";

constexpr std::string_view kChoose = R"(  for (int k = 0; k < @_action_size; ++k) {
    const float* logits = out + k * (outputs / @_action_size);
    int best = 0;
    for (int i = 1; i <= (int)@_high[k]; ++i) best = logits[i] > logits[best] ? i : best;
    action[k] = (float)best;
  }
)";

constexpr std::string_view kChooseAllowed = R"(  for (int k = 0; k < @_action_size; ++k) {
    const float* logits = out + k * (outputs / @_action_size);
    const int count = (int)@_high[k] + 1;
    int best = 0;
    for (int i = 1; i < count; ++i) {
      if (action_mask[i] && (!action_mask[best] || logits[i] > logits[best])) best = i;
    }
    action[k] = (float)best;
    action_mask += count;
  }
)";

std::string tables_of(const DeployedPolicy& policy) {
  std::vector<double> rest = policy.mean;
  for (double& mean : rest) mean -= static_cast<float>(mean);
  std::string text = c_table("mean", policy.mean) + c_table("mean_rest", rest) +
                     c_table("scale", policy.scale) + c_table("clip", std::vector{policy.clip}) +
                     c_table("high", policy.spaces.action.high);
  if (policy.spaces.choices == 0) text += c_table("low", policy.spaces.action.low);
  if (const auto& gru = policy.network.gru) {
    text += c_table("input_weight", gru->input.weight) + c_table("input_bias", gru->input.bias) +
            c_table("state_weight", gru->state.weight) + c_table("state_bias", gru->state.bias);
  }
  for (size_t i = 0; i < policy.network.layers.size(); ++i) {
    text += c_table(concat("weight", i), policy.network.layers[i].weight) +
            c_table(concat("bias", i), policy.network.layers[i].bias);
  }
  return text;
}

std::string act_function(const DeployedPolicy& policy) {
  const bool is_discrete = policy.spaces.choices > 0;
  const bool is_masked = policy.spaces.channels.action_mask;
  const bool has_state = policy.network.gru.has_value();
  const std::vector<Network::Layer>& layers = policy.network.layers;
  std::string text = concat(
      "\n/* Turns a raw observation into the action that the task takes",
      is_discrete ? ": the number of a choice" : "",
      has_state ? ".\n * It updates `state`, which must be all zeros at an episode's start" : "",
      ".\n * It returns 0, or 1 if a number is NaN or infinite. The action is then ",
      is_discrete ? "the first allowed" : "the nearest to 0",
      ". */\nstatic inline int @_act(const float* observation, ",
      is_masked ? "const unsigned char* action_mask, " : "", has_state ? "float* state, " : "",
      "float* action) {\n  float v0[", layers[0].inputs, "];\n", kNormalize,
      has_state ? kRemember : "");
  for (size_t i = 0; i < layers.size(); ++i) {
    const bool is_hidden = i + 1 < layers.size();
    const std::string output = is_hidden ? concat('v', i + 1) : "out";
    text += concat("  float ", output, '[', layers[i].outputs, "];\n  @_layer(v", i, ", ",
                   layers[i].inputs, ", @_weight", i, ", @_bias", i, ", ", output, ", ",
                   layers[i].outputs, ", ", is_hidden ? 1 : 0, ");\n");
  }
  return concat(text, kCheck, has_state ? kKeepState : "",
                is_masked     ? kChooseAllowed
                : is_discrete ? kChoose
                              : kClipAction,
                "  return fault;\n}\n");
}

}  // namespace

std::string to_c_header(const DeployedPolicy& policy, const std::string& name) {
  if (!policy.network.encoders.empty())
    throw InputError("a C header cannot hold a policy that takes images; export it with --onnx");
  const auto& gru = policy.network.gru;
  const bool is_tanh = policy.network.activation == Activation::kTanh;
  const std::string pattern = concat(
      "/* A policy for ", c_identifier(policy.task), ", exported by Keel. */\n",
      "#ifndef KEEL_@_H\n#define KEEL_@_H\n\n",
      "enum { @_observation_size = ", policy.spaces.observation.size(),
      ", @_action_size = ", policy.spaces.action.size(),
      gru ? concat(", @_state_size = ", gru->state.inputs) : "", " };\n\n",
      "#ifdef __UINT32_TYPE__\ntypedef __UINT32_TYPE__ @_bits;\n#else\ntypedef unsigned "
      "@_bits;\n#endif\n\n",
      tables_of(policy),
      replace_all(kFunctions, "ACTIVATION", is_tanh ? "@_tanh(sum)" : "(sum < 0.0f ? 0.0f : sum)"),
      act_function(policy), policy.controller, "\n#endif\n");
  return replace_all(pattern, "@", c_identifier(name));
}

}  // namespace keel
