"""Runs every formatter and linter. `./run lint [--fix]` calls it with the build folder, and
a folder in which to remember what has passed."""

import hashlib
import json
import os
import re
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE = re.compile(r'#include [<"](?:keel/)?([^>"]+)[>"]')


def project_files() -> list[Path]:
    command = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = subprocess.check_output(command, cwd=ROOT, text=True).split("\0")
    return [ROOT / name for name in names if (ROOT / name).is_file()]


def passes(*command: str | Path) -> bool:
    return subprocess.run(command, cwd=ROOT, check=False).returncode == 0


def own_includes(file: Path, found: set[Path]) -> set[Path]:
    """Adds the file, and every file of the project that it includes at any depth."""
    found.add(file)
    for name in INCLUDE.findall(file.read_text()):
        for candidate in (ROOT / name, ROOT / "tests" / name):
            if candidate.is_file() and candidate not in found:
                own_includes(candidate, found)
    return found


def tidy(unit: dict[str, str], work: Path, passed: Path) -> bool:
    """Runs clang-tidy on one compilation, unless exactly the same one has passed before."""
    inputs = own_includes(Path(unit["file"]), set()) | {ROOT / "environment.yml"}
    inputs |= {ROOT / ".clang-tidy", ROOT / "scripts/environments/lint.yml"}
    text = unit["command"] + "".join(file.read_text() for file in sorted(inputs))
    stamp = passed / hashlib.sha256(text.replace(str(ROOT), "").encode()).hexdigest()
    if not stamp.exists():
        command = ["clang-tidy", "--quiet", f"--config-file={ROOT}/.clang-tidy", f"-p={work}"]
        result = subprocess.run(
            [*command, unit["file"]], capture_output=True, text=True, check=False
        )
        if result.returncode != 0:
            print(result.stdout or result.stderr, flush=True)
            return False
        stamp.touch()
    return True


def tidy_all(build: Path, sources: list[Path], passed: Path) -> bool:
    work = build / "lint"
    work.mkdir(exist_ok=True)
    passed.mkdir(parents=True, exist_ok=True)
    units = json.loads((build / "compile_commands.json").read_text())
    units = [unit for unit in units if Path(unit["file"]) != build / "embedded.cc"]  # Only data.
    for unit in units:  # Clang does not know GCC's vectoriser flag.
        unit["command"] = re.sub(r" -fvect-cost-model=\S+| -Werror", "", unit["command"])
    (work / "compile_commands.json").write_text(json.dumps(units))

    covered = set().union(*(own_includes(Path(unit["file"]), set()) for unit in units))
    missed = [file for file in sources if file not in covered]
    for file in missed:
        print(f"{file} is in no target, so clang-tidy cannot check it")
    with ThreadPoolExecutor(int(os.environ["CMAKE_BUILD_PARALLEL_LEVEL"])) as pool:
        results = list(pool.map(lambda unit: tidy(unit, work, passed), units))
    return all(results) and not missed


def main(build: Path, cache: Path, fix: bool) -> int:
    files = project_files()
    cpp = [file for file in files if file.suffix in (".h", ".cc")]
    python = [file for file in files if file.suffix == ".py"]
    shell = [
        f for f in files if f.suffix == ".sh" or f.read_bytes().startswith(b"#!/usr/bin/env bash")
    ]
    typed = [file for file in python if not file.is_relative_to(ROOT / "tests")]
    results = {
        "clang-format": passes("clang-format", *(["-i"] if fix else ["-n", "--Werror"]), *cpp),
        "shellcheck": passes("shellcheck", "-x", *shell),
        "ruff format": passes("ruff", "format", "-q", *([] if fix else ["--diff"]), *python),
        "ruff check": passes("ruff", "check", "-q", *(["--fix"] if fix else []), *python),
        "mypy": passes("mypy", f"--cache-dir={cache}/mypy", *typed),
        "clang-tidy": tidy_all(build, cpp, cache),
    }
    for name, passed in results.items():
        print(f"{name}: {'ok' if passed else 'FAILED'}")
    return 0 if all(results.values()) else 1


if __name__ == "__main__":
    sys.exit(main(Path(sys.argv[1]), Path(sys.argv[2]), "--fix" in sys.argv[3:]))
