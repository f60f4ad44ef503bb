"""Writes a tree that needs neither the checkout nor the environment, or a tarball of one."""

import argparse
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

ENVIRONMENT = Path(sys.prefix)
# The libraries that travel with the tree have an environment of their own, which ./dev makes.
BUNDLED = ENVIRONMENT / "bundled"
STRIP = next(ENVIRONMENT.glob("bin/*-linux-gnu-strip"))
# The header-only libraries that native programs use, by conda package. Compilers search their
# folder last, so that a program's own copies win.
HEADERS = {
    "asio": ["asio", "asio.hpp"],
    "range-v3": ["concepts", "meta", "range", "std"],
}
COMPILED_IN = ["cli11", "fmt"]
LOADED_ON_DEMAND = ["libfabric.so.1", "libhwloc.so.15", "libpmix.so.2"]
# Under its own name, this would hide the system's, which has the drivers for network cards.
PRIVATE_NAMES = {"libfabric.so.1": "libfabric-private.so.1"}
# A private copy of these would shadow the one that the user's compiler needs.
FROM_THE_SYSTEM = {"libstdc++.so.6", "libgcc_s.so.1"}
RUN_PATHS = {"bin": "$ORIGIN/../lib/mpixx:$ORIGIN/../lib", "lib": "$ORIGIN:$ORIGIN/mpixx"}
LOST = "conda's cache no longer has the licence of"
LICENCES_HEADING = """\
mpixx comes with these packages of conda-forge, unchanged. Their recipes there name their sources.
A library among them may be replaced by another build. The folders here hold the licences' texts.

"""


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


def forget_drivers(library: Path) -> None:
    """On a host with a card, libibverbs warns if its folder of drivers' files is not there.

    The tree has no drivers, so the library is given a folder that never holds a plain file.
    """
    folder = os.fsencode(BUNDLED / "etc/libibverbs.d")
    empty = b"/proc/self/task".ljust(len(folder), b"\0")
    library.write_bytes(library.read_bytes().replace(folder, empty))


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
        if destination.name == "libibverbs.so.1":
            forget_drivers(draft)
        if binary and run_path:
            subprocess.run([STRIP, "--strip-debug", draft], check=True)
            # Removing first wipes the old text. The new one is a DT_RUNPATH, which
            # LD_LIBRARY_PATH outranks, so that a site can choose its own libfabric.
            patchelf("--remove-rpath", draft)
            # A DT_RUNPATH would hide the program's own DT_RPATH, and with it the C++ library that
            # a program built for another MPI may need. These libraries do not load libfabric.
            # A DT_RPATH also serves what is loaded later, so it leaves out the private libraries.
            if destination.name.endswith((".so.12", ".so.40")):
                patchelf("--force-rpath", "--set-rpath", "$ORIGIN", draft)
            else:
                patchelf("--set-rpath", run_path, draft)
        draft.chmod(0o755 if binary or destination.parent.name == "bin" else 0o644)
        os.utime(draft, ns=(modified, modified))


def with_dependencies(libraries: list[str]) -> list[str]:
    """These bundled libraries, and those that they need."""
    found = list(libraries)
    for library in found:
        for needed in patchelf("--print-needed", BUNDLED / "lib" / library).split():
            if needed not in {*found, *FROM_THE_SYSTEM} and (BUNDLED / "lib" / needed).exists():
                found.append(needed)
    return found


def records_named(names: Collection[str]) -> list[Path]:
    records = ENVIRONMENT.glob("conda-meta/*.json")
    return [record for record in records if record.stem.rsplit("-", 2)[0] in names]


def records_with(libraries: list[str]) -> list[Path]:
    """Conda's records of the packages that hold these libraries."""
    texts = {record: record.read_text() for record in BUNDLED.glob("conda-meta/*.json")}
    return [each for each in texts if any(f'"lib/{name}"' in texts[each] for name in libraries)]


def copy_licences(records: list[Path], folder: Path) -> list[str]:
    """Gives the packages whose texts are in neither conda's cache nor their own files."""
    index, missing = LICENCES_HEADING, []
    for record in sorted(records, key=lambda each: each.name):
        package = json.loads(record.read_text())
        index += "{name} {version} {build}: {license}\n".format_map(package)
        own = [file for file in package["files"] if file.startswith("share/licenses/")]
        sources = [
            *Path(package["extracted_package_dir"]).glob("info/licenses/*"),
            *(record.parent.parent / file for file in own),
        ]
        for source in sources:
            copy(source, folder / package["name"] / source.name)
        if not sources:
            missing.append(package["name"])
    with replacing(folder / "INDEX") as draft:
        draft.write_text(index)
    return missing


def bundle(prefix: Path) -> list[Path]:
    """Copies what the tree uses of other packages, and gives their records."""
    for names in HEADERS.values():
        for name in names:
            copy(ENVIRONMENT / "include" / name, prefix / "lib/mpixx/include" / name)
    # conda-forge's libraries look for each other in their own folder.
    libraries = with_dependencies(LOADED_ON_DEMAND)
    for library in libraries:
        copy(BUNDLED / "lib" / library, prefix / "lib/mpixx" / PRIVATE_NAMES.get(library, library))
    return records_named(HEADERS) + records_with(libraries)


def remove_stale(prefix: Path, current: Collection[str]) -> None:
    """An earlier release's library would let its programs load, and run on a second engine."""
    patterns = ["lib/libmpixx.so.*", "lib/mpixx/libfabric.so.1", "include/mpixx/**/*.hpp"]
    for file in [each for pattern in patterns for each in prefix.glob(pattern)]:
        if str(file.relative_to(prefix)) not in current:
            file.unlink()


def install(manifest: Path, prefix: Path, unbundled: bool) -> list[str]:
    """Gives the packages whose licences are missing."""
    contents = json.loads(manifest.read_text())
    for destination, source in contents["files"].items():
        copy(Path(source), prefix / destination, RUN_PATHS.get(str(Path(destination).parent)))
    for link, target in contents["links"].items():
        with replacing(prefix / link) as draft:
            draft.symlink_to(target)
    remove_stale(prefix, contents["files"])
    records = records_named(COMPILED_IN) + ([] if unbundled else bundle(prefix))
    return copy_licences(records, prefix / "lib/mpixx/licences")


def package(manifest: Path, tarball: Path) -> None:
    name = tarball.name.removesuffix(".tar.gz")
    with TemporaryDirectory() as scratch, replacing(tarball) as draft:
        if missing := install(manifest, Path(scratch, name), unbundled=False):
            sys.exit(f"package: {LOST} {', '.join(missing)}; remove {ENVIRONMENT} and try again")
        neutral = ["--sort=name", "--owner=0", "--group=0", "--numeric-owner", "--mode=go=rX"]
        subprocess.run(["tar", *neutral, "-czf", draft, "-C", scratch, name], check=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path)
    parser.add_argument("destination", type=Path, help="a folder, or a name that ends in .tar.gz")
    parser.add_argument("--unbundled", action="store_true", help="leave other packages' files out")
    options = parser.parse_args()
    destination = options.destination
    if ":" in str(destination):
        sys.exit(
            f"install: {destination} holds a colon, which no run path can; choose another folder"
        )
    try:
        if destination.name.endswith(".tar.gz"):
            package(options.manifest, destination)
            print(destination)
            return
        for name in install(options.manifest, destination, options.unbundled):
            print(f"install: {LOST} {name}", file=sys.stderr)
    except OSError as problem:
        sys.exit(f"install: cannot write {destination}: {problem}")
    print(f"mpixx is installed; put {destination / 'bin'} on PATH")


if __name__ == "__main__":
    main()
