"""Finding the folders that hold profiles."""

import re
from pathlib import Path

from npuprof.errors import StorageError
from npuprof.storage.claiming import SUCCESSOR, claimed_folder
from npuprof.storage.ownership import JOURNAL, MANIFEST, has_manifest
from npuprof.support.files import DEFAULT_FOLDER, may_be_capture
from npuprof.support.progress import remark
from npuprof.support.text import some_of

__all__ = ["claimed_folder", "is_profile", "newest_profile", "profiles_in"]

_ABANDONED = re.compile(r".+\.new-[0-9a-f]{8}")  # what npuprof 0.1 left beside a profile when --force was interrupted


def is_profile(path: Path) -> bool:
    """True also for a profile that has lost a part or was never finished, so that opening it can say so."""
    return _was_saved(path) or (path / JOURNAL).is_file()


def _was_saved(path: Path) -> bool:
    return has_manifest(path) or ((path / "ops.parquet").is_file() and (path / "runs.parquet").is_file())


def profiles_in(path: Path) -> list[Path]:
    """The profiles in a folder of them, with a remark on what else it holds. Any other path stands for itself."""
    inside = sorted(path.iterdir()) if path.is_dir() and not is_profile(path) else []
    profiles = [
        entry
        for entry in inside
        if (_was_saved(entry) or (entry / MANIFEST).is_file())
        and not (entry.name == SUCCESSOR or _ABANDONED.fullmatch(entry.name))
    ]
    others = sorted(entry.name for entry in set(inside) - set(profiles) if may_be_capture(entry))
    if profiles and others:
        remark(f"Only the saved profiles in {path} are read. Left out: {some_of(others)}.")
    return profiles or [path]


def newest_profile() -> Path:
    """The profile that was last saved in `npuprof-out`."""
    manifests = list(DEFAULT_FOLDER.glob(f"*/{MANIFEST}"))
    if not manifests:
        raise StorageError(
            f"There is no profile in ./{DEFAULT_FOLDER}. Make one with `npuprof run MODEL`, or name one."
        )
    return max(manifests, key=lambda manifest: (manifest.stat().st_mtime_ns, manifest)).parent
