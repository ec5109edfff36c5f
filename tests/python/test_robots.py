"""Users' own models, through the launcher."""

from pathlib import Path

from support import SMALL, keel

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
