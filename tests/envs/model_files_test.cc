#include <keel/envs/mujoco/model_files.h>

#include <keel/core/text.h>

#include "support/fixtures.h"

namespace keel {
namespace {

std::string rock(double height = 1) {
  return concat("v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 ", height,
                "\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n");
}

std::string rock_model(const std::string& mesh_file) {
  return concat(R"(<mujoco><asset><mesh name="rock" file=")", mesh_file, R"("/></asset>
      <worldbody><body><freejoint/><geom type="mesh" mesh="rock"/></body></worldbody></mujoco>)");
}

TEST(ModelFiles, ACopyIsTheSameModelHoweverItsFilesAreNamed) {
  TemporaryFolder folder;
  for (const std::string& mesh :
       {std::string("../meshes/rock.obj"), std::string("../../kit/meshes/rock.obj"),
        std::string("../../../shelf/kit/robot/../meshes/rock.obj"),
        (folder / "shelf/kit/meshes/rock.obj").string()}) {
    folder.write("shelf/kit/meshes/rock.obj", rock());
    folder.write("shelf/kit/robot/parts/rock.xml", rock_model(mesh));
    const ModelFiles original(folder.write("shelf/kit/robot/main.mjcf",
                                           R"(<mujoco><include file="parts/rock.xml"/></mujoco>)"));
    for (const auto& [name, bytes] : original.contents) folder.write("a\\copy" / name, bytes);
    remove_all(folder / "shelf");
    const ModelFiles copy(folder / "a\\copy" / original.main);
    EXPECT_EQ(copy.model->nmesh, 1) << mesh;
    EXPECT_EQ(copy.contents, original.contents) << mesh;
    EXPECT_EQ(copy.checksum(), original.checksum()) << mesh;
    remove_all(folder / "a\\copy");
  }
}

TEST(ModelFiles, MeshesOfOneNameInTwoFoldersStayApart) {
  TemporaryFolder folder;
  const auto mass = [&](const std::string& name, double height) {
    folder.write(name + "/rock.obj", rock(height));
    return ModelFiles(folder.write(name + "/a.xml", rock_model("rock.obj"))).model->body_mass[1];
  };
  EXPECT_NEAR(mass("tall", 2) / mass("short", 1), 2, 1e-6);
}

TEST(ModelFiles, AMissingFileIsNamedByItsRealPath) {
  TemporaryFolder folder;
  const auto file = folder.write("robot/a.xml", rock_model("../none.obj"));
  EXPECT_THAT(message_of([&] { ModelFiles{file}; }),
              AllOf(HasSubstr("none.obj"), testing::Not(HasSubstr(".up"))));
}

TEST(ModelFiles, AModelThatNamesItselfIsRefused) {
  TemporaryFolder folder;
  const auto naming = [](const char* other) {
    return concat(R"(<mujoco><asset><model name="m" file=")", other, R"("/></asset></mujoco>)");
  };
  folder.write("b.xml", naming("a.xml"));
  for (const char* other : {"a.xml", "b.xml"}) {
    const auto file = folder.write("a.xml", naming(other));
    EXPECT_THAT(message_of([&] { ModelFiles{file}; }), HasSubstr("names itself"));
  }
}

TEST(ModelFiles, TooManyCopiesAreRefusedBeforeTheyAreMade) {
  TemporaryFolder folder;
  const auto outcome = [&](const std::string& world) {
    const auto file =
        folder.write("a.xml", concat("<mujoco><worldbody>", world, "</worldbody></mujoco>"));
    return message_of([&] { ModelFiles{file}; });
  };
  const auto repeated = [](const std::string& count, const std::string& inner = "<site/>") {
    return concat("<replicate count = '", count, "'>", inner, "</replicate>");
  };
  for (const std::string& world :
       {repeated("1000000000"), repeated("1000", repeated("1000")),
        std::string(R"(<flexcomp name="f" type="grid" count="900 900 900"/>)")}) {
    EXPECT_THAT(outcome(world), HasSubstr("limit of 10,000")) << world;
  }
  EXPECT_EQ(outcome(concat(repeated("200"), "<!--", repeated("99999"), "-->", repeated("200"))),
            "nothing was thrown");
}

TEST(ModelFiles, AUrdfFindsItsPackagesMeshes) {
  TemporaryFolder folder;
  const std::string tetrahedron =
      "v 0 0 0\nv 1 0 0\nv 0 1 0\nv 0 0 1\nf 1 3 2\nf 1 2 4\nf 1 4 3\nf 2 3 4\n";
  folder.write("src/renamed/meshes/a.obj", tetrahedron);
  folder.write("src/parts/b.obj", tetrahedron);
  const ModelFiles original(
      folder.write("src/renamed/urdf/arm.urdf", R"(<robot name="arm"><link name="base">
      <collision><geometry><mesh filename="package://arm/meshes/a.obj"/></geometry></collision>
      <collision><geometry><mesh filename="package://parts/b.obj"/></geometry></collision></link></robot>)"));
  EXPECT_EQ(original.model->nmesh, 2);
  for (const auto& [name, bytes] : original.contents) folder.write("copy" / name, bytes);
  EXPECT_EQ(ModelFiles(folder / "copy" / original.main).contents, original.contents);
}

}  // namespace
}  // namespace keel
