"""The layout of the source, and docs that must follow the code."""

import re

import pytest
from support import ROOT, keel, rows

LAYERS = [
    ["core"],
    ["tensors"],
    ["envs", "memory", "nn", "io", "optimizers"],
    ["samplers", "policies", "value_functions"],
    ["algos", "simulators"],
    ["experiments"],
    ["cli"],
]
ROW = {folder: row for row, folders in enumerate(LAYERS) for folder in folders}
WITHOUT_LIBTORCH = {"core", "envs", "io", "samplers"}


def test_a_folder_includes_only_folders_on_earlier_rows():
    for folder, row in ROW.items():
        files = [file for file in (ROOT / folder).rglob("*") if file.suffix in (".h", ".cc")]
        assert files
        for file in files:
            used = set(re.findall(r"#include <keel/(\w+)/", file.read_text())) - {folder}
            assert all(ROW[other] < row for other in used), file
            if folder in WITHOUT_LIBTORCH:
                assert used <= WITHOUT_LIBTORCH, file
                assert not re.search(r"#include <(ATen|c10|torch)/", file.read_text()), file


@pytest.mark.parametrize(
    ("room", "others"),
    [
        ("envs/mujoco", "envs/(gymnasium|robot)"),
        ("envs/gymnasium", "envs/robot"),
        ("envs/robot", "envs/gymnasium"),
        ("io/formats", "io/render"),
        ("io/render", "io/formats"),
        ("samplers", "envs/(mujoco|gymnasium|robot)"),
        ("experiments", "envs/(gymnasium|robot)"),
    ],
)
def test_rooms_keep_apart(room, others):
    files = [file for file in (ROOT / room).rglob("*") if file.is_file()]
    assert files
    assert not [file for file in files if re.search(f"<keel/{others}/", file.read_text())]


def test_the_options_page_is_current():
    hint = "run: ./run list --options > docs/options.md"
    assert (ROOT / "docs/options.md").read_text() == keel("list", "--options").stdout, hint


def test_every_command_flag_and_metric_is_documented(hopper):
    page = (ROOT / "docs/commands.md").read_text()
    commands = keel(status=2).stderr.split("name a command: ")[1].strip().split(", ")
    for command in commands:
        assert f"keel {command}" in page
        for flag in re.findall(r"--[a-z-]+", keel(command, "--help").stdout):
            assert flag in page, command
    for metric in rows(hopper)[0]:
        assert f"`{re.sub('/.*', '/NAME', metric)}`" in (ROOT / "docs/runs.md").read_text()


def test_links_between_pages_lead_somewhere():
    for page in [ROOT / "README.md", *ROOT.glob("docs/*.md")]:
        prose = re.sub(r"(?s)```.*?```", "", page.read_text())
        for target, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", prose):
            file = page.parent / target if target else page
            assert file.exists(), f"{page}: {target}"
            titles = re.findall(r"(?m)^#+ (.*)", file.read_text()) if anchor else [""]
            anchors = [re.sub(r"[^\w -]", "", title).replace(" ", "-").lower() for title in titles]
            assert anchor in anchors, f"{page}: {target}#{anchor}"
