"""What a file's name tells of its place in a build."""

COMPILED_FROM = (".c", ".cc", ".cpp", ".cxx", ".cu", ".hip", ".rs", ".f90")
HEADERS = (".h", ".hpp", ".cuh")
GENERATED_FROM = (".pyx", ".pxd", ".pxi", ".y", ".yy", ".l", ".ll", ".proto", ".pyf")
"""A build makes other sources of these, under the same stem."""


def newness(path: str, *, editable: bool, changed: bool) -> int:
    """A build skips a product that is no older than its source, and a repository may track both.

    So what is likelier to be a source is the newer, by a rule that gives the start and a candidate the same build.
    """
    if not editable:
        return 0
    if path.endswith(GENERATED_FROM):
        return 5
    return 1 + path.endswith(COMPILED_FROM + HEADERS) + 2 * changed
