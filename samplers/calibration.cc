#include <keel/samplers/calibration.h>

#include <cstring>

#include <keel/samplers/environment_runner.h>

namespace keel {
namespace {

constexpr int64_t kRandomSteps = 256;

void play_randomly(const Task& task, uint64_t seed, int64_t steps,
                   const std::function<void(const EpisodeTracker&)>& see) {
  constexpr int64_t kLongestEpisode = 32;  // Short, to meet values that change only at a reset.
  EnvironmentRunner runner(task, Random(seed, "pilot"));
  for (int64_t i = 0; i < steps; ++i) {
    see(runner.episode());
    const Step step = runner.step_randomly();
    if (step.terminated || step.truncated || runner.episode().length() == kLongestEpisode)
      runner.reset();
  }
}

// Each pixel's own mean takes a fixed background away. Where little of a picture moves, the
// deviation would make that little huge, and the fourth moment does not.
ImageScaling scaling_of(const Image& image, const std::vector<uint8_t>& pictures) {
  const int64_t size = image.size();
  const int64_t values = kRandomSteps * size;
  const auto value = [&](int64_t i) -> double {
    if (!image.is_float) return pictures[i];
    float number = 0;
    std::memcpy(&number, &pictures[4 * i], 4);
    return number;
  };
  std::vector<double> mean(size);
  double highest = 0;
  for (int64_t i = 0; i < values; ++i) {
    mean[i % size] += value(i) / kRandomSteps;
    highest = std::max(highest, std::abs(value(i)));
  }
  double fourths = 0;
  for (int64_t i = 0; i < values; ++i) {
    const double square = (value(i) - mean[i % size]) * (value(i) - mean[i % size]);
    fourths += square * square / static_cast<double>(values);
  }
  // What has hardly changed yet may still do so, by as much as the brightest pixel.
  if (highest == 0) highest = image.is_float ? 1 : 255;
  const double unit = std::max(std::sqrt(std::sqrt(fourths)), highest / 16);
  return {{mean.begin(), mean.end()}, static_cast<float>(1 / unit)};
}

}  // namespace

void calibrate_normalizers(const Task& task, uint64_t seed, int64_t most_steps,
                           RunStatistics& statistics) {
  std::vector<std::vector<double>> observations;
  std::vector<std::vector<double>> critic_observations;
  play_randomly(task, seed, std::min(kRandomSteps, most_steps), [&](const EpisodeTracker& episode) {
    observations.emplace_back(episode.observation().begin(), episode.observation().end());
    critic_observations.emplace_back(episode.critic_observation().begin(),
                                     episode.critic_observation().end());
  });
  statistics.observations.calibrate(observations);
  if (statistics.critic_observations)
    statistics.critic_observations->calibrate(critic_observations);
}

std::vector<ImageScaling> calibrate_images(const Task& task, uint64_t seed) {
  std::vector<Image> images;
  std::vector<std::vector<uint8_t>> pictures;
  play_randomly(task, seed, kRandomSteps, [&](const EpisodeTracker& episode) {
    images = episode.spaces().channels.images;
    pictures.resize(images.size());
    auto bytes = episode.images().begin();
    for (size_t i = 0; i < images.size(); bytes += images[i++].bytes())
      pictures[i].insert(pictures[i].end(), bytes, bytes + images[i].bytes());
  });
  std::vector<ImageScaling> scalings(images.size());
  std::ranges::transform(images, pictures, scalings.begin(), scaling_of);
  return scalings;
}

}  // namespace keel
