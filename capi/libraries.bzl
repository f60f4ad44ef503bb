"""Declares the headers, the Fortran modules and the two libraries of one ABI."""

PUBLIC = ["//visibility:public"]

def _generated(name, out, template, chapters, abi):
    native.genrule(
        name = name,
        srcs = native.glob(["abi/*", "generator/*.py"]) + ["table/kinds.toml", "templates/%s.jinja" % template] + chapters,
        outs = [out],
        cmd = " ".join([
            "PYTHONPATH=./%s python3 -B -m capi.generator.main --output $@" % Label(":generator").workspace_root,
            "--abi $(location %s) --kinds $(location table/kinds.toml)" % abi,
            "--template $(location templates/%s.jinja)" % template,
        ] + ["$(location %s)" % chapter for chapter in chapters]),
        visibility = PUBLIC,
    )

def _shared_library(name, soname, exports, **kwargs):
    native.cc_shared_library(
        name = name,
        additional_linker_inputs = [exports],
        shared_lib_name = soname,
        user_link_flags = [
            "-Wl,-soname," + soname,
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,--no-undefined",
            # libmpixx.so keeps pointers to this library's functions.
            "-Wl,-z,nodelete",
        ],
        visibility = PUBLIC,
        **kwargs
    )

def libraries(name, abi, c_library, fortran_library, srcs = [], fortran_srcs = [], foreign_modules = None):
    """Declares `NAMEmpi` and `NAMEfortran`, for programs to depend on, and the shared libraries.

    Args:
      name: what the names of the targets and of the generated folders begin with.
      abi: a file in capi/abi.
      c_library: a file name. Its part before `.so` ends the name of the target.
      fortran_library: likewise.
      srcs: the C library's sources that only this ABI has.
      fortran_srcs: likewise for the Fortran library.
      foreign_modules: a template that takes the place of our modules, if programs bring their own.
    """
    table = native.glob(["table/*.table"])
    include = name + "include"

    # A row that only Fortran has is in a chapter of its own, which mpi.h leaves out.
    for target, out, template, chapters in [
        ("mpi_h", include + "/mpi.h", "mpi.h", [each for each in table if each != "table/fortran.table"]),
        ("plain_mpif_h", name + "generated/mpif.h", "mpif.h", table),
        ("modules_f90", name + "generated/modules.f90", foreign_modules or "modules.f90", table),
        ("abi_hpp", include + "/mpixx_abi.hpp", "abi.hpp", []),
        ("objects_cpp", name + "generated/objects.cpp", "objects.cpp", []),
        ("fortran_cpp", name + "generated/fortran_procedures.cpp", "fortran_entry_points.cpp", table),
        ("predefined_cpp", name + "generated/predefined_handles.cpp", "predefined.cpp", []),
    ]:
        _generated(name + target, out, template, chapters, abi)

    # The plain header serves Fortran 95, and the module `mpi`, which has its own MPI_Sizeof.
    native.genrule(
        name = name + "mpif_h",
        srcs = [name + "plain_mpif_h", "fortran/sizeof.inc"],
        outs = [include + "/mpif.h"],
        cmd = "cat $(SRCS) >$@",
        visibility = PUBLIC,
    )

    # Each chapter is a translation unit, so that a changed row rebuilds little.
    entry_points = []
    for path in table:
        chapter = path.removeprefix("table/").removesuffix(".table")
        if chapter != "callbacks":
            entry_points.append("%sgenerated/%s_entry_points.cpp" % (name, chapter))
            _generated(name + chapter + "_entry_points", entry_points[-1], "entry_points.cpp", [path], abi)

    # For `#include <mpi.h>`. A program also names the shared library in its `dynamic_deps`.
    native.cc_library(
        name = name + "mpi",
        hdrs = [name + "mpi_h"],
        implementation_deps = [name + "bindings"],
        includes = [include],
        visibility = PUBLIC,
    )
    native.cc_library(
        name = name + "bindings",
        srcs = native.glob(["chapters/*pp", "convert/*pp", "entry/*pp"]) + srcs + [name + "mpi_h", name + "abi_hpp", name + "predefined_cpp"] + entry_points,
        includes = [include],
        deps = ["//mpixx"],
        alwayslink = True,
    )
    _shared_library(
        name = name + c_library.partition(".so")[0],
        soname = c_library,
        exports = "exports.map",
        dynamic_deps = ["//mpixx:libmpixx"],
        deps = [name + "bindings", name + "mpi"],
    )

    # A module holds all that it uses of others, so these are enough.
    used = [] if foreign_modules else ["mpi", "mpi_ext", "mpi_f08", "mpi_f08_ext", "mpi_f08_types"]
    modules = ["%s/%s.mod" % (include, module) for module in used]
    native.genrule(
        name = name + "compile_modules",
        srcs = [name + "modules_f90", name + "plain_mpif_h"],
        outs = [name + "generated/modules.pic.o"] + modules,
        cmd = "gfortran -cpp -c -O2 -fPIC -J{0} $(location {1}modules_f90) -o $(location {1}generated/modules.pic.o)"
            .format("$(RULEDIR)/" + (include if used else name + "generated"), name),
    )
    native.filegroup(name = name + "modules", srcs = modules, visibility = PUBLIC)
    native.cc_library(
        name = name + "fortran",
        srcs = native.glob(["fortran/*pp"]) + ["convert/handle_values.hpp", "entry/reporting.hpp"] + fortran_srcs + [name + "abi_hpp", name + "fortran_cpp", name + "generated/modules.pic.o"],
        copts = ["-fopenmp-simd"],
        deps = [name + "mpi", "//mpixx"],
        alwayslink = True,
        linkstatic = True,
        visibility = PUBLIC,
    )
    _shared_library(
        name = name + fortran_library.partition(".so")[0],
        soname = fortran_library,
        exports = "fortran/exports.map",
        dynamic_deps = [name + c_library.partition(".so")[0], "//mpixx:libmpixx"],
        deps = [name + "fortran"],
    )
