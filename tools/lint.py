"""Checks or formats the project's files: lint.py lint|format [PATH...]."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from compile_commands import output_of, write_database

CPP = ["*.cpp", "*.hpp", "*.c", "*.h"]
STARLARK = ["*.bazel", "*.bzl", "*.BUILD", "WORKSPACE"]
PYTHON = ["*.py"]
SHELL = ["*.sh", "dev", ".ci/run"]
# Bazel 7 has these rules built in, and the repositories that replace them would be downloaded.
BUILT_IN_RULES = "cc-binary cc-library cc-test cc-shared-library cc-toolchain cc-toolchain-suite"
BUILT_IN_RULES += " sh-binary sh-library sh-test py"
WARNINGS = "--warnings=" + ",".join(f"-native-{rule}" for rule in BUILT_IN_RULES.split())

TOOLS = {
    "lint": [
        (["clang-format", "--dry-run", "--Werror"], CPP),
        (["buildifier", "--mode=check", "--lint=warn", WARNINGS], STARLARK),
        (["ruff", "check", "--quiet"], PYTHON),
        (["ruff", "format", "--quiet", "--diff"], PYTHON),
        (["mypy", "--no-error-summary"], PYTHON),
        (["shellcheck"], SHELL),
    ],
    "format": [
        (["clang-format", "-i"], CPP),
        (["buildifier"], STARLARK),
        (["ruff", "check", "--quiet", "--select=I", "--fix"], PYTHON),
        (["ruff", "format", "--quiet"], PYTHON),
    ],
}


def project_files(paths: list[str]) -> list[str]:
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    names = output_of(*listing, "--error-unmatch", "--", *paths).split("\0")
    return [name for name in names if Path(name).is_file()]


def matching(files: list[str], patterns: list[str]) -> list[str]:
    return [name for name in files if any(fnmatch(name, pattern) for pattern in patterns)]


def package_of(name: str) -> str:
    folder = next(up for up in Path(name).parents if (up / "BUILD.bazel").exists())
    return f"//{'/'.join(folder.parts)}:all"


def is_tidy(database: str, source: str) -> bool:
    run = subprocess.run(
        ["clang-tidy", "--quiet", "-p", database, source],
        capture_output=True,
        text=True,
        check=False,
    )
    if run.returncode != 0:
        print(run.stdout or run.stderr, end="", flush=True)
    return run.returncode == 0


def all_are_tidy(files: list[str]) -> bool:
    """Headers are checked with the sources that include them."""
    sources = matching(files, ["*.cpp"])
    if not sources:
        return True
    packages = " ".join(sorted({package_of(source) for source in sources}))
    with TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        built = set(write_database(Path(database), packages))
        results = list(pool.map(partial(is_tidy, database), sorted(built.intersection(sources))))
    unbuilt = sorted(set(sources) - built)
    for source in unbuilt:
        print(f"{source}: no Bazel target compiles this, so clang-tidy cannot check it")
    return all(results) and not unbuilt


def main() -> int:
    verb, *paths = sys.argv[1:]
    files = project_files(paths)
    failed = []
    for command, patterns in TOOLS[verb]:
        chosen = matching(files, patterns)
        if chosen and subprocess.run([*command, *chosen], check=False).returncode != 0:
            failed.append(command[0])
    if verb == "lint" and not all_are_tidy(files):
        failed.append("clang-tidy")
    print(
        f"{verb}: {', '.join(failed)} failed" if failed else f"{verb}: {len(files)} files are fine"
    )
    return int(bool(failed))


if __name__ == "__main__":
    try:
        sys.exit(main())
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
