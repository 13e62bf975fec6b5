"""`eat apply` puts exactly the champion on a branch, and touches nothing else of the user's."""

import subprocess

import pytest

from tests.support.model_server import KEY
from tests.support.project import FILES, Project, role

RAISE = role("w", "echo 5 > src/a.txt")


def changes(project):
    return project.git("diff", "--name-status", "--no-renames", "HEAD", "eat/r1").splitlines()


def checkout(project):
    files = {path: content for path, content in project.contents().items() if ".git" not in path.parts}
    return files, project.git("status", "--porcelain", "--branch"), project.git("diff", "--cached")


def test_uncommitted_editable_work_comes_along_and_the_checkout_stays(project):
    project.commit({"src/gone.txt": "0\n", "src/old.txt": "0\n", "src/.env": "A=1\n", "notes.md": "old\n"})
    project.write({"src/staged.txt": "1\n"})
    project.git("add", "-A")
    project.write({"src/new file.txt": "2\n", "src/gone.txt": None, "notes.md": "draft\n"})
    origin = project.git("rev-parse", "HEAD")
    project.run(role("w", "echo 5 > src/a.txt; rm src/old.txt; echo : > src/run; chmod +x src/run"))
    project.git("commit", "-qm", "Work that went on meanwhile")
    before = checkout(project)
    assert "eat/r1" in project.eat("apply")
    assert checkout(project) == before and project.git("rev-parse", "eat/r1^") == origin
    assert project.git("diff", "--name-status", "--no-renames", origin, "eat/r1").split("\n") == [
        *("M\tsrc/a.txt", "D\tsrc/gone.txt", "A\tsrc/new file.txt", "D\tsrc/old.txt", "A\tsrc/run", "A\tsrc/staged.txt")
    ]
    assert project.git("ls-tree", "eat/r1", "src/run").startswith("100755")


def test_an_existing_branch_is_never_moved(project):
    project.run(RAISE)
    project.git("branch", "eat")
    assert "git branch -m eat eat-old" in project.eat("apply", status=2)
    project.git("branch", "-m", "eat", "eat/r1")
    assert "git branch -m eat/r1 eat/r1-old" in project.eat("apply", status=2)
    assert changes(project) == []
    project.git("branch", "-D", "eat/r1")
    assert project.eat("apply") == project.eat("apply") and changes(project) == ["M\tsrc/a.txt"]


@pytest.mark.parametrize("attributes", ["* text=auto eol=crlf\n", "* -text\n"])
def test_line_endings_are_stored_as_the_repository_stores_them(project, attributes):
    project.commit({".gitattributes": attributes, "src/a.txt": None, "src/same.md": "a\r\nb\r\n"})
    project.commit({"src/a.md": "1\r\nb\r\n", "eat/eval.sh": "echo SCORE: $(head -1 src/a.md)\r\n"})
    project.run(role("w", "sed -i s/1/5/ src/a.md"))
    project.eat("apply")
    assert project.git("diff", "--numstat", "HEAD", "eat/r1") == "1\t1\tsrc/a.md"


def test_a_task_in_a_subfolder_with_a_submodule(tmp_path, project):
    library = Project(tmp_path / "elsewhere", {"x.txt": "10\n"})
    files = {**FILES, "eat/eval.sh": "set -e; echo SCORE: $(($(cat src/a.txt) + $(cat src/lib/x.txt)))\n"}
    project.commit({f"my tools/{name}": text for name, text in files.items()})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", "-q", str(library.path), "my tools/src/lib")
    project.commit({})
    for name, work in (("r1", RAISE), ("r2", role("w", "echo 2 > src/a.txt; echo 20 > src/lib/x.txt"))):
        project.eat("run", "my tools", "--run-id", name, "--iterations", 1, *project.team(work))
    project.eat("apply", "r1")
    assert project.status()["champion"]["score"] == 15 and changes(project) == ["M\tmy tools/src/a.txt"]
    advice = project.eat("apply", "r2", status=2).strip().rpartition("patch: ")[2]
    subprocess.run(advice, shell=True, check=True, cwd=tmp_path, env=project.env)
    assert [(project.path / "my tools/src" / name).read_text() for name in ("a.txt", "lib/x.txt")] == ["2\n", "20\n"]


def test_what_the_run_never_saw_is_not_lost(project, server):
    project.commit({"src/deep/far.md": "outside the sparse checkout\n", "src/config.md": f"key = {KEY}\n"})
    project.git("sparse-checkout", "set", "--sparse-index", "eat", "src/near")
    project.run(RAISE, options=["--budget", "1"])
    project.eat("apply")
    assert changes(project) == ["M\tsrc/a.txt"]


def test_a_commit_that_is_gone_is_named(project):
    project.run(RAISE)
    project.git("commit", "-q", "--amend", "-m", "Rewritten")
    project.git("reflog", "expire", "--expire=now", "--all")
    project.git("gc", "-q", "--prune=now")
    assert "no longer has commit" in project.eat("apply", status=2)


def test_a_filter_that_is_a_script_in_the_tree_still_runs(project):
    project.git("config", "filter.tag.clean", "sh tools/tag.sh")
    project.commit({".gitattributes": "src/b.md filter=tag\n", "tools/tag.sh": "sed s/draft/final/\n"})
    project.run(role("w", "echo 5 > src/a.txt; echo draft > src/b.md"))
    project.eat("apply")
    assert project.git("show", "eat/r1:src/b.md") == "final"
