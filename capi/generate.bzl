"""Runs the binding generator at build time."""

def generated(name, out, template, chapters, abi, **kwargs):
    """Renders a template.

    Args:
      name: the rule.
      out: the file to write.
      template: a file in capi/templates.
      chapters: the files of the function table that the template sees.
      abi: a file in capi/abi.
      **kwargs: passed to `genrule`.
    """
    inputs = {"abi": abi, "kinds": "//capi:table/kinds.toml", "template": template}
    native.genrule(
        name = name,
        srcs = inputs.values() + chapters + ["//capi:generator"],
        outs = [out],
        cmd = " ".join(
            ["PYTHONPATH=./%s python3 -B -m capi.generator.main --output $@" % Label(":generator").workspace_root] +
            ["--%s $(location %s)" % option for option in inputs.items()] +
            ["$(location %s)" % chapter for chapter in chapters],
        ),
        **kwargs
    )
