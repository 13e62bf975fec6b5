"""How a packaged task's environment is made, and a digest of all that goes into it."""

from pathlib import Path

from eat.files import walk
from eat.tasks.files import digest_files, digest_modes
from eat.tasks.manifest import Manifest
from eat.tasks.model import Recipe


def read_recipe(folder: Path, manifest: Manifest) -> Recipe | None:
    """None for a task that brings only a workspace."""
    own = manifest.verifier.environment
    verifier_image = (own and own.docker_image) or ""
    recipe = Recipe(
        folder=str(folder),
        image=manifest.environment.docker_image or "",
        dockerfile=(folder / "environment/Dockerfile").is_file(),
        setup=(folder / "environment/setup.sh").is_file() and (folder / "environment/workspace").is_dir(),
        upload_to=(manifest.environment.workdir or "") if _is_uploaded(folder / "environment", manifest) else None,
        verifier_image=verifier_image,
        verifier_dockerfile=manifest.verifier.separate
        and not verifier_image
        and (folder / "tests/Dockerfile").is_file(),
        timeout_sec=manifest.environment.build_timeout_sec,
    )
    if not (recipe.has_image or recipe.setup or recipe.has_verifier or (folder / "eat").is_dir()):
        return None
    recipe.digest = digest(folder, recipe)
    # The hub keeps no modes, and a set-up can take hours.
    recipe.modes = "" if recipe.setup else digest_modes(folder, _inputs(folder, recipe))
    return recipe


def _is_uploaded(environment: Path, manifest: Manifest) -> bool:
    """Harbor copies into a ready image the folder that builds none. One with a workspace/ is laid out as the Gym's."""
    names = {path.name for path in environment.glob("*")}
    own_use = names & {"Dockerfile", "docker-compose.yaml", "workspace"}
    return bool(manifest.environment.docker_image and names and not own_use)


def digest(folder: Path, recipe: Recipe) -> str:
    return digest_files(folder, _inputs(folder, recipe))


def _inputs(folder: Path, recipe: Recipe) -> list[str]:
    parts = ("environment", "eat", *(("tests",) if recipe.verifier_dockerfile else ()))
    return [path for part in parts for path, _ in walk(folder, part)]
