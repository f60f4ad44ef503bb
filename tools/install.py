"""Writes a tree that needs neither the checkout nor the environment: install.py MANIFEST PREFIX."""

import json
import os
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

ENVIRONMENT = Path(sys.prefix)
# The header-only libraries that our public headers include, by conda package.
HEADERS = {
    "asio": ["asio", "asio.hpp"],
    "range-v3": ["concepts", "meta", "range", "std"],
}
COMPILED_IN = ["cli11", "fmt"]
LOADED_ON_DEMAND = ["libfabric.so.1", "libhwloc.so.15", "libpmix.so.2"]
# A private copy of these would shadow the one that the user's compiler needs.
FROM_THE_SYSTEM = {"libstdc++.so.6", "libgcc_s.so.1"}
RUN_PATHS = {"bin": "$ORIGIN/../lib/mpixx", "lib": "$ORIGIN:$ORIGIN/mpixx"}


def patchelf(*arguments: str | Path) -> str:
    return subprocess.check_output(["patchelf", *arguments], text=True)


@contextmanager
def replacing(destination: Path) -> Iterator[Path]:
    """Gives a draft that then takes the file's place, so that a running job keeps the old file."""
    destination.parent.mkdir(parents=True, exist_ok=True)
    draft = destination.with_name(f".{destination.name}.{os.getpid()}")
    try:
        yield draft
        draft.replace(destination)
    finally:
        draft.unlink(missing_ok=True)


def is_binary(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) == b"\x7fELF"


def copy(source: Path, destination: Path, run_path: str | None = None) -> None:
    """A copy carries its source's time, by which a later install knows to leave it."""
    if source.is_dir():
        for child in source.iterdir():
            copy(child, destination / child.name)
        return
    modified = source.stat().st_mtime_ns
    if destination.exists() and destination.stat().st_mtime_ns == modified:
        return
    with replacing(destination) as draft:
        shutil.copyfile(source, draft)
        binary = is_binary(draft)
        if binary and run_path:
            # Removing first wipes the old text. The new one is a DT_RUNPATH, which
            # LD_LIBRARY_PATH outranks, so that a site can choose its own libfabric.
            patchelf("--remove-rpath", draft)
            patchelf("--set-rpath", run_path, draft)
        draft.chmod(0o755 if binary or destination.parent.name == "bin" else 0o644)
        os.utime(draft, ns=(modified, modified))


def with_dependencies(libraries: list[str]) -> list[str]:
    """These libraries of the environment, and those there that they need."""
    found = list(libraries)
    for library in found:
        for needed in patchelf("--print-needed", ENVIRONMENT / "lib" / library).split():
            if needed not in {*found, *FROM_THE_SYSTEM} and (ENVIRONMENT / "lib" / needed).exists():
                found.append(needed)
    return found


def copy_licences(libraries: list[str], folder: Path) -> None:
    """Conda keeps a package's licence texts in its cache, or else among the package's files."""
    files = {f"lib/{library}" for library in libraries}
    index = []
    for record in sorted((ENVIRONMENT / "conda-meta").glob("*.json")):
        name, version, _ = record.stem.rsplit("-", 2)
        text = record.read_text()
        if name not in {*HEADERS, *COMPILED_IN} and not any(f'"{file}"' in text for file in files):
            continue
        package = json.loads(text)
        index.append(f"{name} {version}: {package['license']}\n")
        sources = [
            *Path(package["extracted_package_dir"]).glob("info/licenses/*"),
            *(
                ENVIRONMENT / file
                for file in package["files"]
                if file.startswith("share/licenses/")
            ),
        ]
        for source in sources:
            copy(source, folder / name / source.name)
        if not sources:
            print(f"install: conda's cache no longer has the licence of {name}", file=sys.stderr)
    with replacing(folder / "INDEX") as draft:
        draft.write_text("".join(index))


def install(files: dict[str, str], links: dict[str, str], prefix: Path) -> None:
    for destination, source in files.items():
        copy(Path(source), prefix / destination, RUN_PATHS.get(str(Path(destination).parent)))
    for link, target in links.items():
        with replacing(prefix / link) as draft:
            draft.symlink_to(target)
    for names in HEADERS.values():
        for name in names:
            copy(ENVIRONMENT / "include" / name, prefix / "include" / name)
    # conda-forge's libraries look for each other in their own folder.
    libraries = with_dependencies(LOADED_ON_DEMAND)
    for library in libraries:
        copy(ENVIRONMENT / "lib" / library, prefix / "lib/mpixx" / library)
    copy_licences(libraries, prefix / "lib/mpixx/licences")


def main() -> None:
    manifest, prefix = map(Path, sys.argv[1:])
    if ":" in str(prefix):
        sys.exit(f"install: {prefix} holds a colon, which no run path can; choose another folder")
    try:
        install(**json.loads(manifest.read_text()), prefix=prefix)
    except OSError as problem:
        sys.exit(f"install: cannot install into {prefix}: {problem}")
    print(f"mpixx is installed; put {prefix / 'bin'} on PATH")


if __name__ == "__main__":
    main()
