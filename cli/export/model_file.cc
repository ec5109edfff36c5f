#include <keel/cli/export/model_file.h>

#include <array>
#include <filesystem>

#include <keel/core/errors.h>
#include <keel/core/text.h>
#include <keel/envs/mujoco/error_scope.h>

// MuJoCo exports these, though its headers do not declare them. It writes 6 digits by default.
// NOLINTBEGIN(*-reserved-identifier, readability-identifier-naming)
extern "C" int _mjPRIVATE__get_xml_precision();
extern "C" void _mjPRIVATE__set_xml_precision(int precision);
// NOLINTEND(*-reserved-identifier, readability-identifier-naming)

namespace keel {
namespace {

// Gives an asset that has a file the name that it would get from that, and forgets the file.
// Returns its id in the compiled model, which is -1 if that has left it out.
std::optional<int> detach_file(mjsElement* asset, mjString* file, const mjModel& model) {
  const std::filesystem::path path = mjs_getString(file);
  if (path.empty()) return std::nullopt;
  if (*mjs_getString(mjs_getName(asset)) == '\0') mjs_setName(asset, path.stem().c_str());
  mjs_setString(file, "");
  return mj_name2id(&model, asset->elemtype, mjs_getString(mjs_getName(asset)));
}

void embed(mjsMesh& mesh, const mjModel& model) {
  const std::optional<int> id = detach_file(mesh.element, mesh.file, model);
  if (!id) return;
  std::vector<float> vertices = {0, 0, 0, 1, 0, 0, 0, 1, 0, 0, 0, 1};  // For one that is not used
  if (*id >= 0) {
    vertices.clear();
    // The compiler has moved the vertices to the mesh's own centre and axes.
    for (int i = 0; i < model.mesh_vertnum[*id]; ++i) {
      const float* const stored = model.mesh_vert + 3 * (model.mesh_vertadr[*id] + i);
      std::array<mjtNum, 3> vertex = {stored[0], stored[1], stored[2]};
      mju_rotVecQuat(vertex.data(), vertex.data(), model.mesh_quat + 4 * *id);
      mju_addTo3(vertex.data(), model.mesh_pos + 3 * *id);
      for (const mjtNum value : vertex) vertices.push_back(static_cast<float>(value));
    }
    mjs_setInt(mesh.userface, model.mesh_face + 3 * model.mesh_faceadr[*id],
               3 * model.mesh_facenum[*id]);
  }
  mjs_setFloat(mesh.uservert, vertices.data(), static_cast<int>(vertices.size()));
  mjs_setString(mesh.content_type, "");
  std::ranges::fill(mesh.scale, 1);
  std::ranges::fill(mesh.refpos, 0);
  mju_unit4(mesh.refquat);
}

void embed(mjsHField& field, const mjModel& model) {
  const std::optional<int> id = detach_file(field.element, field.file, model);
  if (!id || *id < 0) return;
  mjs_setString(field.content_type, "");
  field.nrow = model.hfield_nrow[*id];
  field.ncol = model.hfield_ncol[*id];
  mjs_setFloat(field.userdata, model.hfield_data + model.hfield_adr[*id], field.nrow * field.ncol);
}

void make_plain(mjsTexture& texture, const mjModel& model) {
  detach_file(texture.element, texture.file, model);
  if (texture.builtin != mjBUILTIN_NONE) return;
  for (int face = 0; face < 6; ++face) mjs_setInStringVec(texture.cubefiles, face, "");
  mjs_setString(texture.content_type, "");
  texture.builtin = mjBUILTIN_FLAT;
  texture.width = texture.height = 2;
  texture.nchannel = 3;
  std::ranges::fill(texture.gridsize, 1);
}

void add_start(mjSpec& spec, const RobotOptions& robot) {
  if (mjsElement* const old = mjs_findElement(&spec, mjOBJ_KEY, kStartKey)) mjs_delete(&spec, old);
  const Data data = make_data(*robot.model);
  Random unused(0, "start");
  robot.start.apply(*robot.model, *data, {}, unused);
  for (size_t i = 0; i < robot.controls.size(); ++i) data->ctrl[i] = robot.controls[i].at(0);
  const mjsKey& key = *mjs_addKey(&spec);
  mjs_setName(key.element, kStartKey);
  const mjModel& model = *robot.model;
  mjs_setDouble(key.qpos, data->qpos, static_cast<int>(model.nq));
  mjs_setDouble(key.qvel, data->qvel, static_cast<int>(model.nv));
  mjs_setDouble(key.act, data->act, static_cast<int>(model.na));
  mjs_setDouble(key.ctrl, data->ctrl, static_cast<int>(model.nu));
  mjs_setDouble(key.mpos, data->mocap_pos, static_cast<int>(3 * model.nmocap));
  mjs_setDouble(key.mquat, data->mocap_quat, static_cast<int>(4 * model.nmocap));
}

[[noreturn]] void refuse(const std::string& reason) {
  throw InputError(concat("MuJoCo cannot write this model as MJCF: ", with_advice(reason),
                          ". Give --model a file that ends in .mjb"));
}

}  // namespace

std::string to_mjcf(const RobotOptions& robot) {
  const MujocoErrorScope errors;
  if (!robot.source) refuse("it cannot be copied");
  const std::unique_ptr<mjSpec, decltype(&mj_deleteSpec)> spec(mj_copySpec(robot.source.get()),
                                                               mj_deleteSpec);
  const mjModel& model = *robot.model;
  for (mjsElement* const it : elements_of(*spec, mjOBJ_MESH)) embed(*mjs_asMesh(it), model);
  for (mjsElement* const it : elements_of(*spec, mjOBJ_HFIELD)) embed(*mjs_asHField(it), model);
  for (mjsElement* const it : elements_of(*spec, mjOBJ_TEXTURE))
    make_plain(*mjs_asTexture(it), model);
  for (mjsElement* const it : elements_of(*spec, mjOBJ_SKIN)) mjs_delete(spec.get(), it);
  spec->option.enableflags &= ~mjENBL_SLEEP;
  add_start(*spec, robot);
  const std::unique_ptr<mjModel, decltype(&mj_deleteModel)> compiled(
      mj_compile(spec.get(), nullptr), mj_deleteModel);
  if (!compiled) refuse(mjs_getError(spec.get()));

  const int usual = _mjPRIVATE__get_xml_precision();
  _mjPRIVATE__set_xml_precision(17);
  std::array<char, 1024> error{};
  std::string text(1, '\0');
  const auto save = [&] {
    return mj_saveXMLString(spec.get(), text.data(), static_cast<int>(text.size()), error.data(),
                            error.size());
  };
  text.resize(std::max(0, save()) + 1);  // The first call only gives the size.
  const int status = save();
  _mjPRIVATE__set_xml_precision(usual);
  if (status != 0) refuse(error.data());
  return text.substr(0, text.find('\0'));
}

std::string to_mjb(const RobotOptions& robot) {
  std::string bytes(mj_sizeModel(robot.model.get()), '\0');
  mj_saveModel(robot.model.get(), nullptr, bytes.data(), static_cast<int>(bytes.size()));
  return bytes;
}

}  // namespace keel
