#include <nlohmann/json.hpp>

#include <cmath>
#include <fstream>
#include <iostream>

#include <keel/cli/steering.h>
#include <keel/cli/support.h>
#include <keel/core/platform/files.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/mujoco_environment.h>
#include <keel/experiments/stored_policy.h>
#include <keel/io/render/video.h>

namespace keel {
namespace {

constexpr std::string_view kRecordingMetadata = R"({"keel_recording":"1"})";

Evaluation evaluate_on_video(StoredPolicy& policy, Evaluator::Request request,
                             const std::filesystem::path& file) {
  require_output_file(file);
  std::optional<Video> video;
  request.watch = [&](Environment& environment) {
    MujocoEnvironment& simulation = drawable(environment);
    if (!video) video.emplace(file, simulation.model(), simulation.step_seconds());
    video->record(simulation.data(), commands_text(simulation));
    return true;
  };
  const Evaluation result = policy.evaluate(request);
  if (video) video->finish();
  return result;
}

// A recording replaces only another recording, since a checkpoint has the same kind of name.
void require_recording_file(const std::filesystem::path& file) {
  if (lowercase(file.extension().string()) != ".safetensors") {
    throw InputError(
        concat("--record writes safetensors, so its file must end in .safetensors, unlike ",
               file.string()));
  }
  if (!is_regular_file(require_output_file(file, /*is_safetensors=*/true))) return;
  std::string start(100, '\0');
  std::ifstream(file, std::ios::binary).read(start.data(), std::ssize(start));
  if (start.find(kRecordingMetadata) != std::string::npos) return;
  throw InputError(concat(
      file.string(), " exists and is no recording, so it may hold weights; choose another name"));
}

std::string to_json(const Evaluation& result) {
  std::vector<std::string> entries;
  for (const auto& [name, value] : result.metrics()) {
    entries.push_back(
        concat(nlohmann::json(name).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace),
               ": ", std::isfinite(value) ? format_number(value) : "null"));
  }
  return concat('{', join(entries), "}\n");
}

}  // namespace

ExitStatus eval_command(const Arguments& arguments) {
  Config::Overrides overrides = arguments.overrides;
  if (!arguments.device.empty()) overrides.push_back("device=" + arguments.device);
  const auto policy = StoredPolicy::open(only_word(arguments, "run or checkpoint"), overrides,
                                         arguments.registry, arguments.trust);
  if (!arguments.record.empty()) require_recording_file(arguments.record);
  Recording recording;
  const int usual_episodes = arguments.video.empty() ? kFinalEpisodes : 1;
  const Evaluator::Request request{
      .episodes = arguments.episodes > 0 ? arguments.episodes : usual_episodes,
      .stochastic = arguments.stochastic,
      .recording = arguments.record.empty() ? nullptr : &recording};
  const Evaluation result = arguments.video.empty()
                                ? policy->evaluate(request)
                                : evaluate_on_video(*policy, request, arguments.video);
  if (!arguments.record.empty()) {
    write_atomically(arguments.record, encode_safetensors(recording.arrays(), kRecordingMetadata));
    std::cerr << "Wrote " << arguments.record << '\n';
  }
  if (arguments.json) {
    std::cout << to_json(result);
  } else {
    std::cout << concat(
        "return ", format_fixed(result.return_mean, 1), " ± ", format_fixed(result.return_std, 1),
        " over ", counted(result.episodes, "episode"), " of mean length ",
        format_fixed(result.length_mean, 1), ", after ", with_commas(policy->steps()),
        " steps of training", divergence_note(result), '\n');
    for (const auto& [name, sum] : result.channels) {
      if (name.starts_with("cost/"))
        std::cout << concat(name, ' ', result.describe_cost(name.substr(5)), '\n');
    }
  }
  return kDone;
}

}  // namespace keel
