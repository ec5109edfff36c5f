#include <keel/io/render/video.h>

#include <cmath>

#include <keel/core/errors.h>
#include <keel/core/text.h>

namespace keel {

Video::Video(const std::filesystem::path& file, const mjModel& model, double step_seconds)
    : file_(file),
      stride_(static_cast<int>(std::ceil(0.0199 / step_seconds))),
      display_(Display::open(model, false)) {
  try {
    // "file:" keeps a name from being read as an option or a protocol.
    encoder_ = std::make_unique<Process>(std::vector<std::string>{
        "ffmpeg", "-loglevel", "error", "-y", "-f", "rawvideo", "-pixel_format", "rgb24",
        "-video_size", concat(Display::kWidth, 'x', Display::kHeight), "-framerate",
        format_fixed(1 / (stride_ * step_seconds), 4), "-i", "pipe:0", "-vf", "vflip", "-pix_fmt",
        file.extension() == ".gif" ? "rgb8" : "yuv420p", "file:" + file.string()});
  } catch (const InputError& error) {
    throw InputError(concat("video needs ffmpeg on the PATH; ", error.what()));
  }
}

void Video::record(mjData& data, const std::string& caption) {
  if (steps_++ % stride_ != 0) return;
  display_->draw(data, caption);
  if (!encoder_->write(display_->pixels())) finish();
}

void Video::finish() {
  if (const int status = encoder_->wait(); status != 0) {
    throw Error(concat("ffmpeg could not write ", file_.string(), " (status ", status, ")"));
  }
}

}  // namespace keel
