workspace(name = "mpixx")

load("//third_party:conda.bzl", "conda_packages")

conda_packages(name = "conda")

# Bazel's built-in files load these three, and would download them.
[
    local_repository(
        name = name,
        path = "third_party/stand_ins/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]
