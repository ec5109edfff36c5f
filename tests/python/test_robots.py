"""Users' own models, through the launcher."""

import os
import shutil
import zipfile
from pathlib import Path

import pytest
import yaml
from safetensors.numpy import load_file
from support import (
    BUILD,
    KEEL,
    ROOT,
    SMALL,
    TEST_LAUNCHER,
    assert_same_run,
    checkpoints,
    evaluate,
    keel,
    mpirun,
    rows,
    run,
)

ARM = """<mujoco>{extra}<worldbody><body name="arm"><joint name="elbow" damping="0.1"/>
<geom size="0.05"/></body></worldbody>
<actuator><motor joint="elbow" gear="0.1" ctrlrange="-1 1"/></actuator></mujoco>"""


def write_task(model="arm.xml"):
    Path("task.yaml").write_text(
        f"""total_steps: 512
algo: {{name: trpo}}
env:
  model: {model}
  observations: [{{read: joint_position}}]
  rewards: [{{read: joint_position, as: square, weight: -1}}]
"""
    )
    return ["task.yaml", *SMALL]


def test_a_compile_warning_is_shown_once():
    Path("tool.xml").write_text(
        '<mujoco><option timestep="0.01"/><worldbody><body name="tool"/></worldbody></mujoco>'
    )
    extra = """<option timestep="0.001"/><asset><model name="tool" file="tool.xml"/></asset>
    <worldbody><attach model="tool" body="tool" prefix="a"/></worldbody>"""
    Path("arm.xml").write_text(ARM.format(extra=extra))
    assert "timestep" in keel("check", *write_task()).stdout
    assert keel("train", *write_task()).stderr.count("MuJoCo warns") == 1
    assert "warn" not in keel("train", "trpo", "HalfCheetah-v5", "total_steps=1").stderr


@pytest.mark.parametrize("form", ["absolute", "archive"])
def test_a_run_needs_nothing_outside_its_folder(form):
    mesh = (ROOT / "tests/fixtures/hand/meshes/tip.obj").read_text()
    Path("source").mkdir()
    if form == "absolute":
        Path("source/tip.obj").write_text(mesh)
        extra = f'<asset><mesh file="{Path("source/tip.obj").resolve()}"/></asset>'
        Path("source/arm.xml").write_text(ARM.format(extra=extra))
    else:
        with zipfile.ZipFile("source/arm.mjz", "w") as archive:
            archive.writestr("arm.xml", ARM.format(extra='<asset><mesh file="tip.obj"/></asset>'))
            archive.writestr("tip.obj", mesh)
    keel("train", *write_task(next(Path("source").glob("arm.*"))), "--out", "back\\slash")
    shutil.rmtree("source")
    assert evaluate("back\\slash")["episodes"] == 20
    keel("export", "back\\slash", "--onnx", "policy.onnx")
    keel("resume", "back\\slash", "total_steps=768")
    assert len(rows("back\\slash")) == 3


def test_a_run_that_could_not_be_opened_again_is_not_started():
    latin_1 = os.fsdecode(b"caf\xe9")  # A checkpoint holds its config as UTF-8.
    train = ["train", "instrumented", "CartPole-v1", f"algo.dump={latin_1}", "--out", "new/run"]
    assert "not started" in run(TEST_LAUNCHER, *train, status=2, errors="replace").stderr
    assert not Path("new").exists()


def test_a_robot_that_always_diverges_is_never_called_good():
    model = ARM.format(extra="").replace(
        'gear="0.1" ctrlrange="-1 1"', 'gear="1e14" ctrlrange="1 2"'
    )
    Path("arm.xml").write_text(model)
    goal = ["evaluation={every: 1, stop_at_return: -1}", "total_steps=768"]
    said = keel("train", *write_task(), *goal, "--out", "run").stderr
    assert "768 of 768 training episodes diverged" in said
    assert "20 of 20 episodes diverged" in said
    assert [row["eval_divergences"] for row in rows("run")] == ["2", "2", "2"]
    assert not Path("run/checkpoints/best.safetensors").exists()
    assert evaluate("run")["divergences"] == 20
    assert "20 of 20 episodes diverged" in keel("eval", "run").stdout
    assert "diverged" in keel("sweep", *write_task(), "--seeds", "1", "--out", "sweep").stdout
    assert "1,024 of 1,024 training" in keel("resume", "run", "total_steps=1024").stderr


def test_a_long_run_of_rejected_steps_warns():
    Path("arm.xml").write_text(ARM.format(extra=""))
    nothing = ["env.rewards=[{read: healthy, weight: 0}]", "value_function={type: zero}"]
    said = keel("train", write_task()[0], *nothing, "sampler.batch_steps=32").stderr
    assert said.count("the last 10 updates took no step: the gradient is zero") == 1
    assert "16 of 16 updates took no step" in said


@pytest.mark.parametrize("memory", ['delay="0.05" nsample="30"', 'timeconst="0.05"'])
def test_a_servo_with_a_memory_and_no_keyframe_holds_the_middle_of_its_range(memory):
    Path("arm.xml").write_text(
        f"""<mujoco><worldbody><body><joint name="rail" type="slide" axis="1 0 0" ref="1"
        damping="20"/><geom size="0.1"/></body></worldbody>
        <actuator><position joint="rail" kp="2000" ctrlrange="0 2" {memory}/></actuator></mujoco>"""
    )
    healthy = "env.terminations=[{read: joint_position, range: [0.95, 1.05]}]"
    keel("train", *write_task(), healthy, "env.action_scale=1e-9", "--out", "run")
    assert rows("run")[-1]["episode_length_mean"] == "100"


@pytest.mark.parametrize(
    ("extra", "warning"),
    [
        ('<option actuatorgroupdisable="0"/>', "disables actuators"),
        ('<option><flag actuation="disable"/></option>', "disables actuators"),
        ('<option><flag sensor="disable"/></option><sensor><clock/></sensor>', "its sensors"),
    ],
)
def test_check_warns_of_disabled_actuators_and_sensors(extra, warning):
    Path("arm.xml").write_text(ARM.format(extra=extra))
    assert warning in keel("check", *write_task()).stdout


def test_a_model_inside_the_run_that_reads_files_outside_is_copied():
    Path("arm.xml").write_text(ARM.format(extra=""))
    keel("train", *write_task(), "--out", "run")
    Path("run/fix.xml").write_text('<mujoco><include file="../arm.xml"/></mujoco>')
    resume = ["resume", "run", "env.model=run/fix.xml", "total_steps=768"]
    keel(*resume, keel(*resume, status=2).stderr.split()[-1])
    Path("arm.xml").unlink()
    assert evaluate("run")["episodes"] == 20


def test_a_run_opens_through_links_and_says_what_to_do_about_a_damaged_config():
    Path("arm.xml").write_text(ARM.format(extra=""))
    keel("train", *write_task(), "--out", "run")
    Path("latest.safetensors").symlink_to("run/checkpoints/epoch-000002.safetensors")
    Path("run/checkpoints/epoch-000009.safetensors").symlink_to("nowhere")
    assert evaluate("latest.safetensors") == evaluate("run")
    Path("run/config.yaml").write_text(Path("run/config.yaml").read_text()[:30] + "{")
    assert "remove it" in keel("resume", "run", status=2).stderr


def test_observations_beyond_float32_are_not_exported():
    Path("arm.xml").write_text(ARM.format(extra=""))
    huge = "env.observations=[{read: joint_position, clip: [1e100, .inf]}]"
    keel("train", *write_task(), huge, "--out", "run")
    assert "beyond float32" in keel("export", "run", "--onnx", "policy.onnx", status=2).stderr


EXAMPLES = ROOT / "examples/robots"
TRAINED = ROOT / "tests/fixtures/format-2-quadruped"
EVERYTHING = [
    EXAMPLES / "quadruped.yaml",
    *SMALL,
    "env.max_episode_steps=37",
    "env.commands.twist.every=[0.1, 0.3]",
    "env.actions=[{scale: 0.5, delay: [0, 0.05]}, {of: FR_hip, scale: 0.1, delta: true}]",
    "env.signals.down={read: contact, of: [FR, FL]}",
    "env.signals.air=time_since(down)",
    "env.costs=[{name: force, read: contact_force, of: FR, as: distance},"
    " {name: speed, value: joints, as: rate}]",
    "env.observations=[{value: joints, noise: 0.1, bias: 0.1, history: 3}, {value: twist},"
    " {value: previous(air), only: critic, history: 2}]",
    "env.events=[{set: geom_friction, of: floor, uniform: [0.4, 1]},"
    " {add: body_com, of: trunk, uniform: [-0.02, 0.02]},"
    " {scale: body_mass, uniform: [0.9, 1.1], every: [0.1, 0.4]},"
    " {add: joint_velocity, of: root, uniform: [-0.5, 0.5], every: [0.1, 0.2]}]",
    "policy.log_std_steps=1500",
    "algo.decay_steps=1500",
    "evaluation.every=1",
]


def test_every_feature_keeps_memory_constant_and_resumes_on_other_threads():
    whole = keel("train", *EVERYTHING, "total_steps=2048", "threads=1", "--out", "whole")
    assert "unchanged in the 6 epochs" in whole.stderr
    keel("train", *EVERYTHING, "total_steps=768", "threads=3", "--out", "parts")
    keel("resume", "parts", "total_steps=2048", "threads=2")
    assert_same_run("parts", "whole")
    assert load_file(checkpoints("whole")[-1])["policy/log_std"].mean() == pytest.approx(
        yaml.safe_load(EVERYTHING[0].read_text())["policy"]["final_log_std"]
    )
    keel("plot", "whole", "--out", "plot.svg")
    assert ">reward/gait<" in Path("plot.svg").read_text()
    assert {"reward/gait", "cost/force", "divergences"} <= set(evaluate("whole"))


@pytest.mark.skipif(not (BUILD / "lib/libkeel_mpi.so").exists(), reason="no MPI")
def test_every_feature_resumes_under_mpi():
    run(*mpirun(2), KEEL, "train", *EVERYTHING, "total_steps=1024", "--out", "whole")
    run(*mpirun(2), KEEL, "train", *EVERYTHING, "total_steps=512", "--out", "parts")
    run(*mpirun(2), KEEL, "resume", "parts", "total_steps=1024")
    assert_same_run("parts", "whole")


@pytest.mark.skipif(not shutil.which("xvfb-run") or not shutil.which("xdotool"), reason="needs X")
def test_the_arrow_keys_steer_a_robot():
    script = r"""
"$@" & watcher=$!
trap 'kill $watcher' EXIT
window=$(timeout 60 xdotool search --sync --name twist)
xdotool windowfocus --sync "$window" key space Up Up Right shift+Left
timeout 60 xdotool search --sync --name 'twist .0.30, -0.08, 0.12.'
"""
    run("xvfb-run", "-a", "bash", "-ec", script, "bash", KEEL, "watch", TRAINED)


def test_a_stored_format_2_run_evaluates_and_resumes():
    shutil.copytree(TRAINED, "run")
    misspelt = keel("eval", "run", "env.commands.twsit.uniform=[0, 0]", status=2)
    assert "did you mean twist?" in misspelt.stderr
    assert evaluate("run")["return_mean"] == pytest.approx(3550.2, rel=0.02)
    keel("resume", "run", "total_steps=4902913", "evaluation.every=0")
    assert (rows("run")[-1]["epoch"], rows("run")[-1]["refused"]) == ("799", "0")
