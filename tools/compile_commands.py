"""Writes compile_commands.json from what Bazel would run, for editors and clang-tidy."""

import json
import re
import subprocess
import sys
from pathlib import Path

GCC_ONLY = "-fno-canonical-system-headers"


def output_of(*command: str) -> str:
    return subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout.strip()


def bazel(verb: str, *arguments: str) -> str:
    quiet = ["--noshow_progress", "--ui_event_filters=-info"]
    return output_of("./dev", "bazel", verb, *quiet, *arguments)


def toolchain_flags() -> list[str]:
    """Clang must use the C and C++ libraries of the environment's GCC."""
    installation = Path(output_of("gcc", "-print-libgcc-file-name")).parent.resolve()
    sysroot = Path(output_of("gcc", "-print-sysroot")).resolve()
    # clang-tools comes without the compiler's own headers, such as stddef.h; GCC's serve.
    built_in = [f"-idirafter{installation}/{folder}" for folder in ["include", "include-fixed"]]
    return [f"--gcc-install-dir={installation}", f"--sysroot={sysroot}", *built_in]


def anchored(word: str, outputs: Path) -> str:
    """Bazel rearranges its execution root for every build, so paths must lead around it."""
    homes = {"bazel-out": outputs, "external": outputs.parents[2] / "external"}
    found = re.fullmatch(r"(-I|)(bazel-out|external)(/.*)", word)
    return f"{found[1]}{homes[found[2]]}{found[3]}" if found else word


def write_database(folder: Path, targets: str = "//...") -> list[str]:
    """Gives the sources that it lists."""
    generated_inputs = "--output_groups=compilation_prerequisites_INTERNAL_"
    bazel("build", "--show_result=0", generated_inputs, *targets.split())
    query = f"mnemonic(CppCompile, set({targets}))"
    graph = json.loads(bazel("aquery", "--output=jsonproto", "--noinclude_artifacts", query))
    outputs = Path("bazel-out").resolve()
    toolchain = toolchain_flags()
    entries = {}
    for action in graph.get("actions", []):
        words = [anchored(word, outputs) for word in action["arguments"] if word != GCC_ONLY]
        source = words[words.index("-c") + 1]
        entries[source] = {
            "directory": str(Path.cwd()),
            "file": source,
            "arguments": words + toolchain,
        }
    (folder / "compile_commands.json").write_text(json.dumps(list(entries.values()), indent=1))
    return list(entries)


if __name__ == "__main__":
    try:
        print(f"compile_commands.json lists {len(write_database(Path.cwd()))} sources")
    except subprocess.CalledProcessError as failure:
        sys.exit(failure.returncode)
