#include <keel/envs/gymnasium/speed_limit.h>

#include <cmath>

#include <keel/envs/wrapper.h>

namespace keel {
namespace {

class SpeedLimit : public EnvironmentWrapper {
 public:
  SpeedLimit(std::unique_ptr<Environment> task, Speed speed, double limit)
      : EnvironmentWrapper(std::move(task)), limit_(limit) {
    const Channels channels = inner().spaces().channels;
    x_ = channels.info_index("x_velocity");
    if (speed == Speed::kInThePlane) y_ = channels.info_index("y_velocity");
  }

  [[nodiscard]] Spaces spaces() const override {
    Spaces spaces = inner().spaces();
    spaces.channels.costs = {"speed"};
    return spaces;
  }

  void report_channels(ChannelValues& values) const override {
    inner().report_channels(values);
    const double speed = y_ ? std::hypot(values.info[x_], values.info[*y_]) : values.info[x_];
    values.costs = {speed > limit_ ? 1.0 : 0.0};
  }

 private:
  double limit_;
  size_t x_ = 0;
  std::optional<size_t> y_;
};

}  // namespace

EnvironmentMaker read_speed_limit(OptionReader& reader, Speed speed, EnvironmentMaker make) {
  std::optional<double> limit;
  reader.add("speed_limit", limit,
             speed == Speed::kInThePlane
                 ? "Adds the cost `speed`: 1 for a step whose speed in the plane is above this"
                 : "Adds the cost `speed`: 1 for a step whose x velocity is above this");
  if (!limit) return make;
  return [=] { return std::make_unique<SpeedLimit>(make(), speed, *limit); };
}

}  // namespace keel
