#!/usr/bin/env python3
"""Builds and runs programs with a tree from the tarball."""

import re
import shlex
import shutil
import sys
import unittest
from pathlib import Path

from skips import needs
from tree import OFI, PATH, PREFIX, SCRATCH, SOURCES, attempt, run, unpack

CMAKE_PROJECT = f"""
cmake_minimum_required(VERSION 3.16)
project(sum C CXX)
find_package(MPI 5.0 REQUIRED)
add_executable(sum "{SOURCES}/sum.c")
target_link_libraries(sum MPI::MPI_C)
find_package(mpixx 0.1 REQUIRED)
add_executable(native "{SOURCES}/native.cpp")
target_link_libraries(native mpixx::mpixx)
add_executable(direct "{SOURCES}/sum.c")
target_link_libraries(direct mpixx::mpi)
add_executable(legacy "{SOURCES}/legacy.cpp")
target_link_libraries(legacy MPI::MPI_CXX)
target_link_options(legacy PRIVATE -Wl,--no-as-needed)
add_library(ours OBJECT "{SOURCES}/third_party.cpp")
target_link_libraries(ours mpixx::mpixx)
add_library(own OBJECT "{SOURCES}/third_party.cpp")
target_link_libraries(own mpixx::mpixx)
target_include_directories(own SYSTEM PRIVATE own)
target_compile_definitions(own PRIVATE OWN_COPIES)
"""
OLDER_PROGRAM = """
#include <mpi.h>
#include <memory>
template <class T> struct box { box<T>() {} };
int main(int argc, char** argv) {
  MPI_Init(&argc, &argv);
  std::allocator<int> memory;
  int* const number = memory.allocate(1);
  memory.construct(number, 0);
  const char* const text = u8"text";
  box<int> unused;
  MPI_Finalize();
  return *number + (text[0] != 't');
}
"""


class InstalledTree(unittest.TestCase):
    @classmethod
    def setUpClass(cls) -> None:
        unpack()
        run("mpicxx", "-std=c++20", "-c", SOURCES / "native.cpp", "-o", "native.o")
        for name in ["asio/version.hpp", "range/v3/version.hpp"]:
            (SCRATCH / "own" / name).parent.mkdir(parents=True)
        (SCRATCH / "own/asio/version.hpp").write_text("#define ASIO_VERSION 101200\n")
        (SCRATCH / "own/range/v3/version.hpp").write_text("#define RANGE_V3_MINOR 3\n")

    def assert_sums(self, program: str, **variables: str) -> None:
        self.assertEqual(run("mpirun", "-np", "3", program, **variables), "sum 3\n")

    def test_mpixx_info_names_the_libfabric_that_a_job_would_use(self) -> None:
        report = run("mpixx-info", FI_PROVIDER="tcp")
        self.assertRegex(report, r"network: tcp on .*\n  why tcp: FI_PROVIDER is tcp\n")
        site = SCRATCH / "site"
        shutil.copytree(PREFIX / "lib/mpixx", site, ignore=shutil.ignore_patterns("include"))
        (site / "libfabric-private.so.1").rename(site / "libfabric.so.1")
        self.assertIn(f"{site}/libfabric.so.1", run("mpixx-info", LD_LIBRARY_PATH=str(site)))
        self.assertIn("network: none (libfabric has no", run("mpixx-info", FI_PROVIDER="absent"))

    def test_every_run_path_is_relative(self) -> None:
        libraries = set(PREFIX.glob("lib/**/*.so*")) - {PREFIX / "lib/libmpixx_as_needed.so"}
        for binary in [PREFIX / "bin/mpiexec", *libraries]:
            for folder in run("patchelf", "--print-rpath", binary).strip().split(":"):
                self.assertRegex(folder, r"^(\$ORIGIN|$)", binary)

    def test_bundled_libraries_come_with_their_licences(self) -> None:
        folder = PREFIX / "lib/mpixx/licences"
        listed = (folder / "INDEX").read_text().split("\n\n")[1].splitlines()
        names = {line.split()[0] for line in listed}
        self.assertLess({"asio", "fmt", "libfabric", "libhwloc", "libnl", "libpmix"}, names)
        self.assertEqual(names, {each.parent.name for each in folder.glob("*/*")})
        self.assertNotIn("icu", names)

    def test_a_misspelt_setting_gets_one_suggestion(self) -> None:
        run("mpicc", SOURCES / "sum.c", "-o", "plain")
        launch = ["mpiexec", "-n", "3"]
        for name, advice in [
            ("MPIXX_EAGER_LIMT", "did you mean MPIXX_EAGER_LIMIT?"),
            ("MPIXX_TIMEOUT", "did you mean MPIXX_HOST_TIMEOUT?"),
            ("MPIXX_CHEKC", "did you mean MPIXX_CHECK?"),
            ("mpixx_transport", "did you mean MPIXX_TRANSPORT?"),
            ("MPIXX_COLOUR", "mpiexec --settings lists them"),
        ]:
            for outcome in [
                attempt("./plain", **{name: "1"}),
                attempt(*launch, "./plain", **{name: "1"}),
                attempt(*launch, "-x", f"{name}=1", "./plain"),
            ]:
                expected = f"mpixx: warning: {name} is not a setting; {advice}\n"
                self.assertEqual((outcome.returncode, outcome.stderr), (0, expected))
        self.assert_sums("./plain", MPIXX_CC="cc", MPIXX_EAGER_LIMIT="1K", mpixx_ROOT="/")

    def test_the_settings_show_what_is_set(self) -> None:
        self.assertIn("; now: 1K)", run("mpiexec", "--settings", MPIXX_EAGER_LIMIT="1K"))

    def test_a_c_program_runs_on_both_transports(self) -> None:
        run("mpicc", "-Wall", "-Wextra", "-std=c89", "-c", SOURCES / "sum.c", "-o", "a b.o")
        run("mpicc", "a b.o", "-o", "a b", "-lmpi")
        self.assert_sums("./a b")
        self.assert_sums("./a b", **OFI)
        self.assertEqual(run("./a b"), "sum 0\n")

    def test_a_c_program_links_with_the_compiler_of_a_conda_environment(self) -> None:
        run("mpicc", SOURCES / "sum.c", "-o", "by_conda", MPIXX_CC=f"{sys.prefix}/bin/gcc")
        self.assert_sums("./by_conda")

    def test_the_bundled_hwloc_loads(self) -> None:
        self.assertEqual(run("mpiexec", "--bind-to", "core", "echo", "bound"), "bound\n")

    def test_a_native_program_needs_only_its_standard(self) -> None:
        run("mpicxx", "native.o", "-o", "native")
        self.assert_sums("./native")

    def test_a_programs_own_asio_and_range_v3_win(self) -> None:
        check = ("mpicxx", "-fsyntax-only", SOURCES / "third_party.cpp")
        run(*check)
        run(*check, "-DOWN_COPIES", "-isystem", "own")
        run(*check, "-DOWN_COPIES", CPLUS_INCLUDE_PATH="own")
        folders = [each.name for each in (PREFIX / "include").iterdir() if each.is_dir()]
        self.assertEqual(folders, ["mpixx"])

    def test_an_old_asio_is_refused_only_for_the_async_calls(self) -> None:
        check = ("mpicxx", "-std=c++20", "-fsyntax-only", "-isystem", "own", SOURCES / "native.cpp")
        run(*check, "-DASIO_DETAIL_CONFIG_HPP")
        self.assertIn("Asio 1.18 or later", attempt(*check, "-include", "mpixx/async.hpp").stderr)

    def assert_waits_in_one_loop(self, *flags: str) -> None:
        run("mpicxx", "-std=c++20", "-Wall", *flags, SOURCES / "own_asio.cpp", "-o", "loop")
        self.assertEqual(run("mpiexec", "-n", "2", "./loop"), "4 coroutines finished\n")

    def test_async_calls_work_with_the_systems_asio_or_else_with_ours(self) -> None:
        self.assert_waits_in_one_loop()

    @needs(Path("/usr/include/boost/asio.hpp").exists(), "Boost is not installed")
    def test_async_calls_work_with_boosts_asio(self) -> None:
        self.assert_waits_in_one_loop("-DWITH_BOOST")

    def test_a_programs_own_standard_wins(self) -> None:
        run("mpic++", "-std=c++98", SOURCES / "legacy.cpp", "-o", "legacy")
        self.assertEqual(run("mpiexec", "-n", "2", "./legacy"), "199711\n")

    def test_a_program_that_cpp20_would_refuse_builds(self) -> None:
        (SCRATCH / "older.cpp").write_text(OLDER_PROGRAM)
        run("mpicxx", "older.cpp", "-o", "older")
        run("mpiexec", "-n", "1", "./older")
        self.assertNotIn("-std", run("mpicxx", "-show"))

    def test_the_shown_command_is_the_one_that_runs(self) -> None:
        words = ['-DTEXT="a\\b $c"', "", "x.c"]
        shown = run("mpicc", "-show", *words, MPIXX_CC="printf <%s>")
        self.assertEqual(run("sh", "-c", shown), run("mpicc", *words, MPIXX_CC="printf <%s>"))

    def test_other_wrappers_ways_of_choosing_a_compiler_work(self) -> None:
        ask = "-showme:command"
        self.assertEqual(run("mpicc", ask, OMPI_CC="a", MPICH_CC="b"), "a\n")
        self.assertEqual(run("mpicc", ask, MPIXX_CC="own", OMPI_CC="a"), "own\n")
        self.assertEqual(run("mpicxx", ask, MPICH_CXX="b", OMPI_CC="a"), "b\n")
        self.assertEqual(run("mpifort", ask, I_MPI_F90="true"), "true\n")
        line = run("mpicc", "x.c", "-cc=echo", MPIXX_CC="own", OMPI_CFLAGS="-DA *", OMPI_LIBS="-lz")
        self.assertRegex(line, r"\Ax\.c -I.* -DA \* .* -lmpi_abi -lz\n")

    def test_only_a_whole_argument_of_the_wrappers_own_language_counts(self) -> None:
        line = run("mpicc", "-show", "-DTEXT=a --abi=mpich b", "-fc=gfortran")
        self.assertRegex(line, r"\Acc .* -fc=gfortran .* -lmpi_abi\n")

    def test_the_manual_page_has_every_option(self) -> None:
        page = (PREFIX / "share/man/man1/mpirun.1").read_text().replace("\\-", "-")
        options = re.findall(r"^ +(?:-\w, +)?(--[-\w]+)", run("mpiexec", "--help"), re.MULTILINE)
        self.assertGreater(len(options), 20)
        self.assertEqual([each for each in options if each not in page], ["--np", "--genv"])

    @needs(shutil.which("tclsh", path=PATH), "Tcl is not installed")
    def test_the_module_file_finds_its_tree_through_a_link(self) -> None:
        (SCRATCH / "module").symlink_to(PREFIX / "share/modulefiles/mpixx")
        (SCRATCH / "load.tcl").write_text(
            "proc unknown args { puts [join $args] }\n"
            "set ModulesCurrentModulefile module\nsource module\n"
        )
        self.assertIn(f"prepend-path PATH {PREFIX.resolve()}/bin\n", run("tclsh", "load.tcl"))

    @needs(shutil.which("gdb", path=PATH), "gdb is not installed")
    def test_a_debugger_finds_the_ranks(self) -> None:
        commands = ["break MPIR_Breakpoint", "run", "delete"]
        commands += ['printf "%d ranks\\n", (int)MPIR_proctable_size']
        second = "(*(char***)&MPIR_proctable + 3)"
        commands += [f'printf "is %s %d\\n", {second}[1], *(int*)({second} + 2)', "continue"]
        job = ["mpiexec", "true", ":", "/bin/sh", "-c", "echo was /bin/sh $$"]
        said = attempt(
            "gdb", "-batch", *(f"-ex={each}" for each in commands), "--args", *job
        ).stdout
        self.assertRegex(said, r"(?s)2 ranks\nis (/bin/sh \d+)\n.*was \1\n")

    def test_libraries_are_added_only_for_a_link(self) -> None:
        for words in ["-c x.c", "-E x.c", "-fsyntax-only x.c", "-MM x.c", "--version"]:
            self.assertNotIn("-lmpi", run("mpicc", *words.split(), MPIXX_CC="echo"))
        self.assertNotIn("-lmpi", run("mpicc", "-compile-info"))
        self.assertIn("-lmpixx", run("mpicxx", "-link-info"))

    @needs(shutil.which("pkg-config", path=PATH), "pkg-config is not installed")
    def test_pkg_config_gives_working_flags(self) -> None:
        search = str(PREFIX / "lib/pkgconfig")
        flags = run("pkg-config", "--cflags", "--libs", "mpi", PKG_CONFIG_PATH=search)
        run("cc", SOURCES / "sum.c", "-o", "configured", *shlex.split(flags))
        self.assert_sums("./configured")
        flags = run("pkg-config", "--libs", "mpixx", PKG_CONFIG_PATH=search)
        run("c++", "native.o", "-o", "configured", *shlex.split(flags))
        self.assert_sums("./configured")
        flags = run("pkg-config", "--cflags", "mpixx", PKG_CONFIG_PATH=search)
        check = ["c++", "-fsyntax-only", str(SOURCES / "third_party.cpp"), *shlex.split(flags)]
        run(*check)
        run(*check, "-DOWN_COPIES", "-isystem", "own")

    @needs(shutil.which("cmake", path=PATH), "CMake is not installed")
    def test_cmake_finds_it(self) -> None:
        (SCRATCH / "CMakeLists.txt").write_text(CMAKE_PROJECT)
        self.assertIn(str(PREFIX), run("cmake", "-S", ".", "-B", "build"))
        run("cmake", "--build", "build")
        for program in ["sum", "native", "direct"]:
            self.assert_sums(f"build/{program}")
        self.assertNotIn("libmpixx", run("patchelf", "--print-needed", "build/legacy"))


if __name__ == "__main__":
    unittest.main()
