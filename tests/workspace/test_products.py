"""What an earlier build left must neither stand in for the candidate's code nor be written to."""

from eat.tasks.find import find_task
from eat.workspace.carry import FOLDERS_FILES, Carrier
from eat.workspace.survey import survey
from tests.support.project import role

# The build is make's rule. One product is editable and one is not, and git tracks both.
EVAL = """set -e
[ ! src/a.pyx -nt src/a.c ] || cp src/a.pyx src/a.c
[ ! src/b.txt -nt table ] || cp src/b.txt table
echo $(($(cat src/a.c) + $(cat table))) > results/last
echo "SCORE: $(cat results/last)"
"""


def carried(project):
    return survey(find_task(str(project.path), []), project.traces).carried


def test_tracked_products_are_made_again_and_an_ignored_folder_is_written_in_private(project):
    files = dict.fromkeys(["src/a.pyx", "src/a.c", "src/b.txt", "table", "results/last"], "1\n")
    project.commit({**files, ".gitignore": "results/\n", "eat/eval.sh": EVAL})
    before = project.contents()
    project.run(
        role("w", "echo 10 > src/a.pyx; echo 5 > src/b.txt; echo 0 > results/last"), options=["--sandbox", "host"]
    )
    assert project.status()["champion"]["score"] == 15
    assert project.contents() == before


def test_ignored_products_of_editable_sources_are_told_from_libraries_and_data(project):
    ours = ["objs/main.o", "Release/CMakeFiles/x/main.c.o", "fast.c"]
    theirs = ["deps/z/main.c", "deps/z/main.o", "prebuilt/other.o", "data/main.csv", "fast.csv", "other.c"]
    ignored = "".join(f"/{path.split('/')[0]}\n" for path in ours + theirs)
    config = 'editable = ["src/**", "fast.pyx"]\n'
    project.commit({".gitignore": ignored, "eat/task.toml": config, "src/main.c": "", "fast.pyx": ""})
    project.write(dict.fromkeys(ours + theirs, "x"))
    found = carried(project)
    assert sorted(found.left) == ["Release", "fast.c", "objs"]
    assert sorted(found.mounted) == ["data", "deps", "fast.csv", "other.c", "prebuilt"]


def test_only_small_folders_with_nothing_covered_in_them_are_copied(project, tmp_path):
    names = ["small", "many", "secret", "forbidden", "linked", "grown"]
    project.commit({".gitignore": "\n".join(names)})
    project.write({"secret/.env": "KEY", **{f"{name}/x": "" for name in names}})
    project.write({f"many/{number}": "" for number in range(FOLDERS_FILES)})
    (project.path / "linked/link").symlink_to("../src")
    carrier = Carrier(project.path, carried(project), ["forbidden/x"])

    def copied(scratch):
        mounts = carrier.mounts(tmp_path / scratch, with_hidden=False)
        return sorted(mount.target for mount in mounts if mount.mode == "rw")

    assert copied("first") == ["grown", "small"]
    with (project.path / "grown/x").open("wb") as file:
        file.truncate(1 << 30)
    assert copied("second") == ["small"]
