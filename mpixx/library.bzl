"""Links libmpixx, which holds the state that C and C++ code in one process must share."""

# It has the first two numbers of version.hpp. A release that changes anything that programs compile
# in from the installed headers changes one of the two.
SONAME = "libmpixx.so.0.3"

def libmpixx(name, exports, **kwargs):
    native.cc_shared_library(
        name = name,
        additional_linker_inputs = [exports],
        exports_filter = [str(Label("//mpixx:__subpackages__"))],
        shared_lib_name = SONAME,
        user_link_flags = [
            "-Wl,-soname," + SONAME,
            "-Wl,--version-script=$(location %s)" % exports,
            "-Wl,-Bsymbolic-functions",
            "-Wl,-z,defs",
        ],
        deps = [Label("//mpixx")],
        **kwargs
    )
