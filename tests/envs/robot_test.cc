#include <keel/core/platform/embedded.h>
#include <keel/envs/mujoco/model_files.h>

#include "support/robot_fixture.h"
#include "support/source_path.h"

namespace keel {
namespace {

TEST_F(RobotTask, HopperInYamlIsTheBuiltInHopper) {
  folder_.write("hopper.xml", embedded_file("hopper.xml"));
  const Setting example = read_yaml(source_path("examples/hopper.yaml"));
  EnvironmentRunner described(
      builtin_task("robot", to_yaml(*example.find("env")), folder_ / "config.yaml"),
      Random(1, "test"));
  EnvironmentRunner built_in(builtin_task("Hopper-v5"), Random(1, "test"));
  Random actions(2, "test");
  int falls = 0;
  for (int i = 0; i < 2000; ++i) {
    std::array<float, 3> action{};
    for (float& value : action) value = static_cast<float>(actions.normal());
    const Step expected = built_in.step(action);
    const Step actual = described.step(action);
    ASSERT_TRUE(
        std::ranges::equal(described.episode().observation(), built_in.episode().observation()));
    ASSERT_NEAR(actual.reward, expected.reward, 1e-12);
    ASSERT_EQ(actual.terminated, expected.terminated);
    if (!expected.terminated) continue;
    ++falls;
    built_in.reset();
    described.reset();
  }
  EXPECT_GT(falls, 20);
}

TEST_F(RobotTask, AServoMovesFromItsKeyframeByTheScaledAction) {
  write_model(kServo, R"(<keyframe><key name="high" qpos="1.5" ctrl="1.5"/></keyframe>)");
  EnvironmentRunner runner(
      task(R"({keyframe: high, action_scale: 0.5, frame_skip: 2000, reset_noise: {position: 0},
      observations: [{read: sensor, of: height}, {read: site_position, of: tip, relative_to: goal},
                     {read: body_up, axes: z}, {read: body_velocity, axes: [x]}, {read: action}],
      rewards: [{read: site_position, of: tip, relative_to: goal, as: distance, weight: -2},
                {read: joint_position, as: square, target: 4}]})"),
      Random(1, "test"));
  EXPECT_EQ(runner.episode().observation()[0], 1.5);
  const Step step = runner.step(std::array{-1.F});
  EXPECT_THAT(
      std::vector(runner.episode().observation().begin(), runner.episode().observation().end()),
      testing::Pointwise(testing::DoubleNear(1e-6), std::vector<double>{1, -3, 0, -4, 1, 0, -1}));
  EXPECT_NEAR(step.reward, -2 * 5 + 9, 1e-5);
}

TEST_F(RobotTask, MujocosOwnPluginsLoad) {
  write_model(R"(<plugin joint="lift" plugin="mujoco.pid" ctrlrange="0 2">
      <config key="kp" value="100"/><config key="kd" value="20"/></plugin>)",
              R"(<extension><plugin plugin="mujoco.pid"/></extension>)");
  EnvironmentRunner runner(task("{frame_skip: 3000}"), Random(1, "test"));
  runner.step(std::array{0.5F});
  EXPECT_NEAR(runner.episode().observation()[0], 1.5, 1e-6);
}

TEST_F(RobotTask, SleepIsSwitchedOffSoThatAResumeIsExact) {
  write_model(kServo, R"(<option gravity="0 0 -10"><flag sleep="enable"/></option><worldbody>
      <geom type="plane" size="0 0 1" pos="0 0 -2"/>
      <body pos="1 0 -1.9"><freejoint/><geom type="box" size=".1 .1 .1"/></body></worldbody>)");
  EXPECT_THAT(warnings(), ElementsAre(HasSubstr("sleep flag is unsupported")));
  EnvironmentRunner first(task(), Random(1, "test"));
  EnvironmentRunner resumed(task(), Random(2, "test"));
  for (int i = 0; i < 500; ++i) first.step(std::array{0.F});
  State::load(State::save([&](const State& state) { first.visit(state); }),
              [&](const State& state) { resumed.visit(state); });
  for (EnvironmentRunner* runner : {&first, &resumed}) runner->step(std::array{0.F});
  EXPECT_TRUE(std::ranges::equal(first.episode().observation(), resumed.episode().observation()));
}

TEST_F(RobotTask, AFreeJointSpinsInItsOwnAxesAndReadingsAreOfTheNewState) {
  write_model(
      kServo,
      R"(<worldbody><body name="top"><freejoint name="free"/><geom size="0.01"/></body></worldbody>
      <keyframe><key name="turned" qpos="0 5 0 0 1 0 0 1" qvel="0 2 0 0 3 0 0" ctrl="1"/></keyframe>)");
  EnvironmentRunner runner(
      task(R"({keyframe: turned, reset_noise: {position: 0, velocity: 0}, observations: [
      {read: joint_velocity, of: free}, {read: body_angular_velocity, of: top},
      {read: body_position, of: top, axes: x}]})"),
      Random(1, "test"));
  runner.step(std::array{0.F});
  EXPECT_THAT(
      std::vector(runner.episode().observation().begin(), runner.episode().observation().end()),
      testing::Pointwise(testing::DoubleNear(1e-9),
                         std::vector<double>{2, 0, 0, 3, 0, 0, 0, 3, 0, 5.02}));
}

TEST_F(RobotTask, AQuaternionsLettersStartAtW) {
  write_model(
      kServo,
      R"(<worldbody><body name="top" quat="0.6 0 0 0.8"><geom size="0.01" pos="5 0 0"/></body></worldbody>
      <sensor><framequat name="turn" objtype="xbody" objname="top"/></sensor>)");
  const EnvironmentRunner runner(task("{observations: [{read: sensor, of: turn, axes: z}, {read: "
                                      "body_orientation, of: top, axes: z}]}"),
                                 Random(1, "test"));
  EXPECT_NEAR(runner.episode().observation()[0], 0.8, 1e-12);
  EXPECT_NEAR(runner.episode().observation()[1], 0.8, 1e-12);
}

TEST_F(RobotTask, AStartThatCannotWorkIsRefused) {
  write_model(R"(<position joint="lift" ctrlrange="1 2"/>)",
              R"(<keyframe><key name="a" qpos="1.5" ctrl="0"/></keyframe>)");
  EXPECT_THAT(complaint("{keyframe: a}"),
              HasSubstr("actuator number 0 rests at 0, outside [1, 2]"));
  EXPECT_THAT(complaint("{terminations: [{read: sensor, range: [1, 2]}]}"),
              HasSubstr("the robot starts at 0"));
  EXPECT_THAT(complaint("{model_checksum: 1}"), HasSubstr("files have changed"));
}

TEST_F(RobotTask, AReadingThatRestsOnTheEndOfItsRangeIsRefused) {
  write_model(kServo, R"(<sensor><touch name="bump" site="tip"/></sensor>)");
  EXPECT_THAT(complaint("{terminations: [{read: sensor, of: bump, range: [0, 5]}]}"),
              HasSubstr("range is [0, 5]; the robot rests at 0"));
  EXPECT_EQ(complaint("{terminations: [{read: sensor, of: height, range: [0, 5]}]}"),
            "nothing was thrown")
      << "the servo lifts it off the end in its first step";
}

TEST_F(RobotTask, EntriesThatDoNotDoWhatTheySeemToGetAWarning) {
  write_model(kServo, R"(<worldbody><site name="car"/></worldbody>
      <sensor><jointvel name="speed" joint="lift" noise="0.1"/></sensor>)");
  EXPECT_THAT(
      warnings(
          R"({observations: [{read: site_position, relative_to: car}, {read: sensor, of: speed},
                                          {read: sensor, of: height}],
                           rewards: [{read: action, as: rate}]})"),
      ElementsAre(HasSubstr("a site and a body"), HasSubstr("noise attribute"),
                  HasSubstr("cancels over an episode")));
}

TEST_F(RobotTask, AWrongNameGetsTheNearestRightOne) {
  write_model();
  EXPECT_THAT(
      complaint("{observations: [{read: joint_position, of: lfit}]}"),
      AllOf(HasSubstr("config.yaml:3"), HasSubstr("no joint named lfit; did you mean lift?")));
  EXPECT_THAT(complaint("{keyframe: home}"), HasSubstr("no keyframe named home; there are none"));
  EXPECT_THAT(complaint("{rewards: [{read: joint_position, axes: z}]}"),
              HasSubstr("only indices 0 to 0"));
  EXPECT_THAT(complaint("{terminations: [{read: sensor}]}"), HasSubstr("range is missing"));
  EXPECT_THAT(complaint("{rewards: []}"), HasSubstr("list at least one"));
}

TEST_F(RobotTask, ABadModelSaysWhatToChange) {
  EXPECT_THAT(complaint(), HasSubstr("there is no file"));
  write_model("<motor");
  EXPECT_THAT(complaint(), AllOf(HasSubstr("does not load"), HasSubstr("XML")));
  write_model("");
  EXPECT_THAT(complaint(), HasSubstr("no actuators; add a <motor>"));
  write_model(R"(<motor name="m" joint="lift"/>)");
  EXPECT_THAT(complaint(), HasSubstr("actuator m has no control range; give it ctrlrange"));
}

TEST_F(RobotTask, EveryControlIsCheckedAndAllFaultsAreListed) {
  write_model(R"(<pid name="p" joint="lift" ctrlrange="-1 1"/><motor name="m" joint="lift"/>
                 <motor name="far" joint="lift" ctrlrange="1 2"/>)",
              R"(<keyframe><key name="home"/></keyframe>)");
  EXPECT_THAT(complaint("{keyframe: home}"),
              AllOf(HasSubstr("input 2 of actuator p has no control range, actuator m has no"),
                    HasSubstr("actuator far rests at 0")));
  write_model(R"(<pid name="p" joint="lift" ctrlrange="-1 1"/>)");
  const uint32_t checksum = ModelFiles(folder_ / "robot/robot.xml").checksum();
  EXPECT_THAT(warnings(concat("{model_checksum: ", checksum, '}')),
              ElementsAre(HasSubstr("input 2")))
      << "a stored run still opens";
}

TEST_F(RobotTask, AnActuatorWithNoControlsTakesNoAction) {
  write_model(
      concat(kServo, R"(<dcmotor joint="lift" input="none" motorconst="0.1" resistance="1"/>)"));
  const Task passive = task("{observations: [{read: action, axes: 0}]}");
  EXPECT_EQ(passive.make()->spaces().action.size(), 1);
  EXPECT_THAT(check_environment(passive), testing::IsEmpty());
}

TEST_F(RobotTask, AKeyframeAtTheEndOfAControlsRangeIsPointedOut) {
  write_model(
      kServo,
      R"(<keyframe><key name="up" qpos="2" ctrl="2"/><key name="mid" ctrl="1.2"/></keyframe>)");
  EXPECT_THAT(warnings("{keyframe: up}"),
              ElementsAre(AllOf(HasSubstr("actuator servo rests at an end"),
                                HasSubstr("reach only [1, 2]"), HasSubstr("action_scale: 2"))));
  EXPECT_THAT(warnings("{keyframe: up, action_scale: 2}"), testing::IsEmpty());
  EXPECT_THAT(warnings("{keyframe: mid}"), testing::IsEmpty());
}

TEST_F(RobotTask, StartsStayWithinEveryKindOfLimit) {
  write_model(kServo, R"(<compiler angle="radian"/><worldbody>
      <body pos="1 0 0"><joint name="narrow" type="slide" range="0 0.03"/><geom size="0.01"/></body>
      <body pos="2 0 0"><joint name="wide" range="-1 0"/><geom size="0.01"/></body>
      <body pos="3 0 0"><joint name="ball" type="ball" range="0 0.04"/><geom size="0.01"/></body></worldbody>
      <tendon><fixed range="-0.01 0.01"><joint joint="lift" coef="1"/></fixed></tendon>)");
  EnvironmentRunner runner(task("{reset_noise: {position: 0.05}}"), Random(1, "test"));
  double widest = 0;
  for (int i = 0; i < 500; ++i, runner.reset()) {
    const auto q = runner.episode().observation();
    ASSERT_LE(std::abs(q[0]), 0.0101);
    ASSERT_TRUE(0 <= q[1] && q[1] <= 0.03 && -0.05 <= q[2] && q[2] <= 0);
    ASSERT_LE(2 * std::acos(q[3]), 0.0402);
    widest = std::max(widest, q[1]);
  }
  EXPECT_GT(widest, 0.02);
}

TEST_F(RobotTask, ActuatorsAndSensorsWithAMemoryStartAtThePose) {
  // MuJoCo 3.12 gives a pid either a slew limit or an integrator.
  const char* const pid = mj_version() < 4000000
                              ? R"(pid input="pos" ctrlrange="0 2" slewmax="0.5")"
                              : R"(pid input="pos" ctrlrange="0 2" slewmax="0.5" ki="1")";
  for (const char* actuator : {R"(position ctrlrange="0 2" delay="0.02" nsample="12")",
                               R"(position ctrlrange="0 2" timeconst="0.1")", pid,
                               R"(intvelocity ctrlrange="-1 1" actrange="0 2")"}) {
    write_model(concat('<', actuator, R"( joint="lift" kp="400" kv="40"/>)"),
                concat(R"(<sensor><jointpos joint="lift" delay="0.02" nsample="12"/>
                <jointpos joint="lift" interval="0.05 -0.02" nsample="2"/></sensor>
                <keyframe><key name="up" qpos="1.5" ctrl=")",
                       actuator[0] == 'i' ? 0 : 1.5, R"("/></keyframe>)"));
    EnvironmentRunner runner(
        task("{keyframe: up, reset_noise: {position: 0, velocity: 0}, observations: "
             "[{read: sensor}]}"),
        Random(1, "test"));
    for (int i = 0; i < 50; ++i, runner.step(std::array{0.F})) {
      for (const double height : runner.episode().observation())
        ASSERT_NEAR(height, 1.5, 1e-9) << actuator;
    }
  }
}

TEST_F(RobotTask, ResetNoiseIsBlamedOnlyWhereItIsTheCause) {
  write_model(
      kServo,
      R"(<worldbody><body pos="1 0 0"><joint damping="1e11"/><geom size="0.01"/></body></worldbody>)");
  EXPECT_THAT(warnings(),
              ElementsAre(HasSubstr("reset_noise is {position: 0.01, velocity: 0.01}")));
  EXPECT_THAT(check_environment(task()), testing::Contains(HasSubstr("try less reset noise")));
  EXPECT_THAT(check_environment(task("{reset_noise: {velocity: 0}}")), testing::IsEmpty());
  write_model(R"(<position joint="lift" kp="1e9" ctrlrange="0 2"/>)");
  EXPECT_THAT(warnings(), testing::IsEmpty());
}

TEST_F(RobotTask, TooLittleArenaMemoryIsANamedError) {
  std::string boxes;
  for (int i = 0; i < 30; ++i)
    boxes += concat(R"(<geom type="box" size=".1 .1 .1" pos=")", i, " 0 0\"/>");
  for (const char* size : {"100", "2K", "10K", "20K", "60K"}) {
    write_model(kServo,
                concat(R"(<size memory=")", size, R"("/><option gravity="0 0 -10"/><worldbody>
        <geom type="plane" size="0 0 1" pos="0 0 -2"/><body pos="0 2 -1.5"><freejoint/>)",
                       boxes, "</body></worldbody>"));
    const auto fall = [&] {
      EnvironmentRunner runner(task(), Random(1, "test"));
      for (int i = 0; i < 200; ++i) runner.step(std::array{0.F});
    };
    EXPECT_THAT(message_of<Error>(fall), HasSubstr("<size memory=")) << size;
  }
}

}  // namespace
}  // namespace keel
