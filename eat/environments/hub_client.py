"""One request to the Hugging Face hub, as a program: a thread that waits for the network can't be interrupted.

    python -m eat.environments.hub_client commit DATASET REVISION
    python -m eat.environments.hub_client files DATASET COMMIT FOLDER CACHE

It prints the answer, which is empty if there is no such revision. With status 1, it prints why there is none.
"""

import sys

from huggingface_hub import HfApi, snapshot_download
from huggingface_hub.errors import RevisionNotFoundError
from huggingface_hub.utils.tqdm import disable_progress_bars

ANSWER_SEC = 30


def commit(dataset: str, revision: str) -> str:
    try:
        found = HfApi().dataset_info(dataset, revision=revision or None, timeout=ANSWER_SEC).sha
    except RevisionNotFoundError:
        return ""
    if not (found and found.isalnum()):
        raise ValueError("the hub named no commit")
    return found


def files(dataset: str, commit: str, folder: str, cache: str) -> str:
    """Returns the place of the data set's root."""
    if not sys.stderr.isatty():
        disable_progress_bars()
    only = f"{folder}/*"
    return str(snapshot_download(dataset, repo_type="dataset", revision=commit, allow_patterns=only, cache_dir=cache))


if __name__ == "__main__":
    try:
        print(files(*sys.argv[2:]) if sys.argv[1] == "files" else commit(*sys.argv[2:]))
    except Exception as error:  # noqa: BLE001 (the hub's client passes on the errors of whichever HTTP library it has)
        print(f"{type(error).__name__}: {error}")
        sys.exit(1)
