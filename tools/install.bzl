"""Makes a program that writes built files into an installed tree."""

def _installer(ctx):
    files = []
    placements = {}
    for target, destination in ctx.attr.files.items():
        for file in target.files.to_list():
            files.append(file)
            placements[destination.format(name = file.basename, path = file.short_path)] = file.short_path
    manifest = ctx.actions.declare_file(ctx.label.name + ".json")
    ctx.actions.write(manifest, json.encode({"files": placements, "links": ctx.attr.links}))

    # Both `bazel run` and a test start it at the root of its runfiles.
    program = ctx.actions.declare_file(ctx.label.name)
    command = 'exec python %s %s "$@"' % (ctx.file._script.short_path, manifest.short_path)
    ctx.actions.write(program, "#!/bin/sh\n%s\n" % command, is_executable = True)
    return DefaultInfo(executable = program, runfiles = ctx.runfiles(files + [manifest, ctx.file._script]))

installer = rule(
    implementation = _installer,
    executable = True,
    attrs = {
        "files": attr.label_keyed_string_dict(
            allow_files = True,
            doc = "Where each target's files go; `{name}` and `{path}` stand for a file's own.",
        ),
        "links": attr.string_dict(doc = "Symbolic links, and what each points to."),
        "_script": attr.label(allow_single_file = True, default = "install.py"),
    },
)
