#include "support/robot_fixture.h"

namespace keel {
namespace {

class RobotReadings : public RobotTask {
 protected:
  // The observation after `steps` actions of `action`, without reset noise.
  std::vector<double> read(const std::string& entries, const std::string& more = "", int steps = 0,
                           float action = 0) {
    EnvironmentRunner episode(
        task(concat("{reset_noise: {position: 0, velocity: 0}, observations: [", entries, "], ",
                    more, '}')),
        Random(1, "test"));
    for (int i = 0; i < steps; ++i) episode.step(std::array{action});
    return seen(episode);
  }
};

TEST_F(RobotReadings, InAFrameTheyAreWhatMujocosSensorsGive) {
  write_model(
      kServo,
      R"(<worldbody><body name="top" pos="5 0 0"><freejoint/><geom size="0.01"/><site name="imu" pos="0.1 0.2 0" euler="10 20 30"/></body></worldbody>
      <sensor><velocimeter name="speed" site="imu"/><gyro name="gyro" site="imu"/>
        <framepos name="place" objtype="site" objname="goal" reftype="site" refname="imu"/>
        <framequat name="turn" objtype="xbody" objname="car" reftype="site" refname="imu"/>
        <framezaxis name="up" objtype="xbody" objname="world" reftype="xbody" refname="top"/></sensor>
      <keyframe><key name="a" qpos="0 5 1 2 0.5 0.5 -0.5 0.5" qvel="0 1 2 3 4 5 6" ctrl="1"/></keyframe>)");
  EXPECT_THAT(
      read(
          R"({read: site_velocity, of: imu, frame: imu}, {read: body_angular_velocity, of: top, frame: imu}, {read: site_position, of: goal, frame: imu},
                      {read: body_orientation, of: car, frame: imu}, {read: body_up, of: world, frame: top})",
          "keyframe: a", 3),
      near(read("{read: sensor, of: [speed, gyro, place, turn, up]}", "keyframe: a", 3)));
}

TEST_F(RobotReadings, ContactsForcesAndHeights) {
  write_model(
      kServo,
      R"(<option gravity="0 0 -10"/><asset><hfield name="ramp" nrow="2" ncol="2" size="1 1 1 0.1" elevation="0 1 0 1"/></asset>
      <worldbody><geom name="ground" type="plane" size="1 1 1" pos="0 0 -2"/><geom name="hill" type="hfield" hfield="ramp" pos="3.5 0 -2"/>
      <body name="crate" pos="9 0 -1.9"><freejoint/><geom type="box" size=".1 .1 .1" mass="2"/></body></worldbody>)");
  EXPECT_THAT(
      read(
          R"({read: contact, of: [crate, car]}, {read: contact, of: crate, with: hill}, {read: contact_force, of: [crate, ground], axes: z},
                      {read: body_height, of: crate}, {read: site_height, of: goal})",
          "", 200),
      near({1, 0, 0, 20, -20, 0.1, 7 - 0.25}, 1e-3));
}

TEST_F(RobotReadings, ForcePowerAccelerationAndLimits) {
  write_model(
      R"(<motor joint="arm" gear="2" ctrlrange="-3 3"/>)",
      R"(<worldbody><body pos="2 0 0"><joint name="arm" type="slide" range="-1 0.5" ref="0.2"/><geom size="0.01" mass="4"/></body></worldbody>)");
  const auto values = read(
      R"({read: actuator_force}, {read: joint_acceleration, of: arm}, {read: actuator_power}, {read: joint_limit_distance}, {read: joint_position, of: "a*", relative_to: start})",
      "", 10, 1);
  const double moved = 1.5 * 0.1 * 0.102 / 2;  // By 50 steps of semi-implicit Euler.
  EXPECT_THAT(values, near({3, 1.5, 6 * 0.15, 0.3 - moved, moved}));
}

TEST_F(RobotReadings, TheyLeaveTheTrajectoryAsItWas) {
  for (const char* integrator : {"Euler", "RK4", "implicit", "implicitfast"}) {
    write_model(kServo, concat(R"(<option gravity="1 0 -10" integrator=")", integrator,
                               R"("/><worldbody><geom type="plane" size="0 0 1" pos="0 0 -2"/>
        <body pos="1 0 -1.8" euler="10 20 0"><freejoint/><geom type="box" size=".1 .1 .1"/></body></worldbody>)"));
    const std::string pushes = "events: [{add: joint_velocity, uniform: [-1, 1], every: 0.1}]";
    const auto plain = read("{read: joint_position}", pushes, 60, 0.3);
    for (const char* const source : {"body_velocity", "contact_force"}) {
      EXPECT_EQ(read("{read: joint_position}",
                     concat(pushes, ", signals: {a: {read: ", source, "}}"), 60, 0.3),
                plain)
          << integrator;
    }
  }
}

}  // namespace
}  // namespace keel
