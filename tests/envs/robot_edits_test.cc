// What a robot's YAML does to its model must be what it says, and no more.
#include <cmath>

#include <keel/envs/robot/report.h>

#include "support/robot_fixture.h"

namespace keel {
namespace {

class RobotEdits : public RobotTask {
 protected:
  // The observation after `steps` actions of `action`, without reset noise.
  std::vector<double> after(int steps, const std::string& changes, float action = 0, int seed = 1) {
    EnvironmentRunner runner(
        task(concat("{reset_noise: {position: 0, velocity: 0}, ", changes, '}')),
        Random(seed, "test"));
    const std::vector<float> actions(runner.spaces().action.size(), action);
    for (int i = 0; i < steps; ++i) runner.step(actions);
    return seen(runner);
  }

  RobotReport report(const std::string& changes) {
    return report_on(dynamic_cast<Robot&>(*task(changes).make()), 10);
  }
};

TEST_F(RobotEdits, AServosGainsChangeWithoutMovingItsTarget) {
  const auto servo = [](double kp, double kv) {
    return std::array{
        concat(R"(<general joint="lift" ctrlrange="0 255" biastype="affine" gainprm=")", kp / 100,
               R"(" biasprm=")", kp / 10, ' ', -kp, ' ', -kv, R"("/>)"),
        concat(R"(<pid joint="lift" input="pos" ctrlrange="0 2" kp=")", kp, R"(" kv=")", kv,
               R"("/>)")};
  };
  for (const int kind : {0, 1}) {
    write_model(servo(200, 15)[kind]);
    const std::vector<double> written = after(10, "events: []");
    write_model(servo(100, 10)[kind]);
    for (const std::string kp :
         {"scale: actuator_kp, uniform: 2", "set: actuator_kp, uniform: 200"}) {
      EXPECT_THAT(after(10, concat("events: [{", kp, "}, {add: actuator_kv, uniform: 5}]")),
                  near(written));
    }
  }
  write_model(
      R"(<general joint="lift" ctrlrange="0 100" gainprm="0.2" biastype="affine" biasprm="0 0 -20"/>)");
  for (const std::string gain : {"kp", "kv"}) {
    EXPECT_THAT(
        after(100, concat("observations: [{read: joint_velocity}], events: [{scale: actuator_",
                          gain, ", uniform: 2}]")),
        near({0.5}, 1e-6));
  }
}

TEST_F(RobotEdits, AMasslessLinkGetsItsMassAtItsOrigin) {
  const auto write = [&](const char* tool) {
    write_model(R"(<motor joint="arm" ctrlrange="-1 1"/>)",
                concat(R"(<worldbody><body pos="3 0 0"><joint name="arm"/><geom size="0.1"/>
        <body name="tool" pos="0.5 0 0" euler="0 0 40">)",
                       tool, "</body></body></worldbody>"));
  };
  write(R"(<inertial pos="0 0 0" mass="2" diaginertia="1e-12 1e-12 1e-12"/>)");
  const std::vector<double> written = after(20, "events: []", 1);
  write("");
  EXPECT_THAT(after(20, "events: [{add: body_mass, of: tool, uniform: 2}]", 1), near(written));
}

TEST_F(RobotEdits, MusclesKeepTheirForceUnderAnotherMass) {
  write_model(R"(<muscle joint="lift" lengthrange="-1 1" ctrlrange="0 1"/>)");
  const std::string force = "observations: [{read: actuator_force}], events: ";
  const double usual = after(0, force + "[]")[0];
  ASSERT_LT(usual, -1);
  EXPECT_NEAR(after(0, force + "[{scale: body_mass, uniform: 3}]")[0], usual, 1e-9);
}

TEST_F(RobotEdits, AnAddedFloorIsAsAPlaneInTheModel) {
  for (const std::string foot :
       {R"(condim="1" priority="1")", R"(solref="0.1 1" solimp="0.1 0.9 0.02")",
        R"(friction="0.3" priority="1")", R"(condim="6" friction="2")"}) {
    const auto write = [&](const std::string& more) {
      write_model(
          kServo,
          concat(
              R"(<option gravity="4 0 -10"/><worldbody><body pos="2 0 0.1"><freejoint name="ball"/><geom size="0.1" )",
              foot, "/></body></worldbody>", more));
    };
    const std::string ball = "observations: [{read: joint_position, of: ball}]";
    write(R"(<worldbody><geom type="plane" size="0 0 1"/></worldbody>)");
    const std::vector<double> written = after(50, ball);
    write("");
    EXPECT_THAT(after(50, ball + ", floor: true"), near(written, 1e-6)) << foot;
    EXPECT_THAT(after(50, ball + ", floor: true, revision: 1"), testing::Not(near(written, 1e-6)))
        << foot;
  }
}

TEST_F(RobotEdits, AnAddedFloorStandsStillAndItsFrictionCanBeLowered) {
  const auto slide = [&](const std::string& defaults, const std::string& events) {
    write_model(kServo, concat(R"(<option gravity="4 0 -10"/><default>)", defaults,
                               R"(</default><worldbody><body name="crate" pos="2 0 0.1"><freejoint/>
        <geom type="box" size=".1 .1 .1" )",
                               defaults.empty() ? "" : R"(surfacevel="0 0 0 0 0 0")",
                               "/></body></worldbody>"));
    return after(
               100,
               "floor: true, observations: [{read: body_position, of: crate, axes: x}], events: " +
                   events)[0] -
           2;
  };
  EXPECT_NEAR(slide("", "[{set: geom_friction, of: floor, uniform: 0.2}]"), 1, 0.05);
  if (mj_version() >= 4000000) {
    EXPECT_NEAR(slide(R"(<geom surfacevel="1 0 0 0 0 0"/>)", "[]"), 0, 0.01);
  }
}

TEST_F(RobotEdits, AUrdfsFixedBaseDoesNotHitItsFirstLinkAndCheckFindsOverlaps) {
  const std::string link =
      R"(<inertial><mass value="1"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
      <collision><origin xyz="0.02 0 0"/><geometry><box size="0.1 0.1 0.1"/></geometry></collision></link>)";
  folder_.write(
      "arm.xml",
      concat(
          R"(<robot name="arm"><mujoco/><link name="base">)", link, R"(<link name="first">)", link,
          R"(<joint name="pan" type="revolute"><parent link="base"/><child link="first"/><origin xyz="0 0 0.05"/><axis xyz="0 0 1"/>
      <limit lower="-2" upper="2" effort="9" velocity="1"/></joint></robot>)"));
  const std::string arm = "model: arm.xml, actuators: [{kp: 50, kv: 2}], actions: [{scale: 1}]";
  EXPECT_THAT(
      after(200, arm + ", observations: [{read: joint_position}, {read: contact, of: base}]", 1),
      near({1, 0}, 1e-3));
  EXPECT_THAT(report(concat('{', arm, '}')).warnings, testing::IsEmpty());
  EXPECT_THAT(report(concat('{', arm, ", revision: 1}")).warnings,
              testing::Contains(HasSubstr("body base is 50.0 mm inside body first")));
  write_model();
  const RobotReport moving = report("{}");
  EXPECT_THAT(moving.text, HasSubstr("the furthest move is of joint lift by 1.000 m"));
  EXPECT_THAT(moving.warnings, ElementsAre(HasSubstr("though it has a position servo")));
}

TEST_F(RobotEdits, AFreeBodyStartsOnTheGroundWhateverThatIs) {
  for (const auto& [ground, top] :
       {std::pair{R"(<geom type="box" size="9 9 0.5"/>)", 0.5},
        {R"(<geom type="box" size="9 9 0.005" pos="0 0 -3"/>)", -2.995},
        {R"(<geom type="box" size="9 9 0.2"/><geom type="box" size="9 9 0.3" pos="0 0 0.5"/>)",
         0.8},
        {R"(<geom type="hfield" hfield="land"/><geom type="plane" size="0 0 1" pos="0 0 -1"/>)",
         2.0}}) {
    write_model(
        kServo,
        concat(
            R"(<asset><hfield name="land" nrow="3" ncol="3" size="9 9 2 0.1" elevation="0 1 1 0 1 1 0 1 1"/></asset><worldbody>)",
            ground,
            R"(<body name="trunk" pos="3 1 0"><geom size="0.05" pos="0 0 -0.3"/></body></worldbody>)"));
    EXPECT_THAT(
        after(0, "free_joint: trunk, observations: [{read: body_position, of: trunk, axes: z}]"),
        near({top + 0.35}, 1e-4))
        << ground;
  }
}

TEST_F(RobotEdits, ARandomStartFollowsStairs) {
  write_model(kServo, R"(<option gravity="0 0 -10"/><worldbody><geom type="plane" size="0 0 1"/>
      <geom type="box" size="2 9 0.2" pos="6 0 0"/><geom type="box" size="1 9 0.2" pos="7 0 0.2"/>
      <body name="ball" pos="5 5 0.31"><freejoint/><geom size="0.1"/></body></worldbody>)");
  const std::string start = R"(observations: [{read: body_height, of: ball}],
      events: [{add: joint_position, of: root, axes: x, uniform: )";
  for (const double shift : {-3, 0, 2})
    EXPECT_THAT(after(0, concat(start, shift, "}]")), near({0.11}, 1e-4)) << shift;
}

TEST_F(RobotEdits, NeitherNoiseNorAnyEventStartsABodyInsideTheGround) {
  write_model(kServo,
              R"(<worldbody><body mocap="true"><geom type="box" size="9 9 0.5" pos="12 0 0"/></body>
      <body name="hip" pos="9 0 0"><geom size="0.05"/><body><joint name="leg" type="slide" axis="0 0 -1"/>
      <geom size="0.05" pos="0 0 -0.2"/><site name="sole" pos="0 0 -0.25"/></body></body></worldbody>)");
  const std::string sole =
      "free_joint: hip, observations: [{read: site_position, of: sole, axes: z}], events: ";
  for (const std::string event : {"", "{add: joint_position, of: leg, uniform: 0.3}",
                                  "{add: joint_position, of: root, axes: z, uniform: -0.05}",
                                  "{set: joint_position, of: root, axes: z, uniform: 0.1}"})
    EXPECT_THAT(after(0, concat(sole, '[', event, ']')), near({0.5}, 1e-4)) << event;
  EXPECT_THAT(after(0, sole + "[{set: joint_position, of: root, axes: [x, z], uniform: 2}]"),
              near({1.75}));
  EnvironmentRunner runner(task(concat("{reset_noise: {position: 0.1}, ", sole, "[]}")),
                           Random(1, "test"));
  for (int i = 0; i < 50; ++i, runner.reset()) ASSERT_GT(seen(runner)[0], 0.4999);
}

TEST_F(RobotEdits, EveryKindOfServoHoldsThePose) {
  for (
      const std::string servo :
      {R"(pid joint="lift" input="pos" kp="400" kv="40")",
       R"(position tendon="cable" kp="400" kv="10" gear="0.5")",
       R"(position jointinparent="lift" kp="400" kv="40")",
       R"(general joint="lift" gainprm="100" biastype="affine" biasprm="50 -400 -40")",
       R"(dcmotor joint="lift" motorconst="1" resistance="1" input="pos" controller="100 0 10")"}) {
    write_model(concat('<', servo, R"( ctrlrange="-1 9"/>)"),
                R"(<tendon><fixed name="cable"><joint joint="lift" coef="3"/></fixed></tendon>
        <keyframe><key name="bare" qpos="0.7"/></keyframe>)");
    EXPECT_THAT(after(100, "pose: [{of: lift, position: 0.7}]"), near({0.7})) << servo;
    EXPECT_THAT(after(100, "keyframe: bare"), near({0.7})) << servo;
  }
}

TEST_F(RobotEdits, AHeightIsToTheGroundBelowOrIntoTheGroundAround) {
  write_model(kServo, R"(<extension><plugin plugin="mujoco.sdf.torus"><instance name="ring">
      <config key="radius1" value="0.35"/><config key="radius2" value="0.15"/></instance></plugin></extension>
      <asset><mesh name="ring"><plugin instance="ring"/></mesh><mesh name="wedge" vertex="-1 -1 0 1 -1 0 0 1 0 -1 -1 1 1 -1 1 0 1 1"/></asset>
      <worldbody><geom type="plane" size="0 0 1" pos="0 0 -1"/>
      <geom type="box" size="1 1 1" pos="10 0 0"/><site name="shallow" pos="10 0 0.95"/><site name="deep" pos="10 0 0.5"/>
      <geom type="box" size="1 1 0.01" pos="20 0 1"/><site name="under" pos="20 0 0.95"/>
      <body mocap="true" pos="30 0 0"><geom size="0.2"/></body><site name="marker" pos="30 0 1"/>
      <geom type="sdf" mesh="ring" pos="40 0 0" rgba="0 0 0 0"><plugin instance="ring"/></geom><site name="ring" pos="40.35 0 1"/>
      <geom type="mesh" mesh="wedge" pos="50 0 0"/><site name="in_mesh" pos="50 0 0.97"/><site name="on_mesh" pos="50 0 1.5"/></worldbody>)");
  EXPECT_THAT(after(0,
                    "observations: [{read: site_height, of: [shallow, deep, under, marker, ring, "
                    "in_mesh, on_mesh]}]"),
              near({-0.05, 0.5, 1.95, 2, 0.85, -0.03, 0.5}, 2e-3));
}

TEST_F(RobotEdits, AUrdfIsToldWhatItCanChange) {
  folder_.write("bad.urdf",
                R"(<robot name="a"><link name="base"/><link name="link"><inertial><mass value="1"/>
      <inertia ixx="1" iyy="0.1" izz="0.1" ixy="0" ixz="0" iyz="0"/></inertial></link>
      <joint name="j" type="continuous"><parent link="base"/><child link="link"/></joint></robot>)");
  EXPECT_THAT(complaint("{model: bad.urdf}"), HasSubstr("in a URDF, inside a <mujoco> element"));
}

}  // namespace
}  // namespace keel
