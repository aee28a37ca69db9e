"""Claiming a folder to write a profile in, and replacing the profile that it holds."""

import filecmp
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import count
from pathlib import Path

from npuprof.errors import StorageError
from npuprof.storage import ownership
from npuprof.storage.ownership import JOURNAL, MANIFEST, RAW
from npuprof.support.files import DEFAULT_FOLDER, PathLike, new_default_folder, writing
from npuprof.support.inputs import is_input
from npuprof.support.progress import remark
from npuprof.support.signals import uninterrupted
from npuprof.support.text import some_of

# Inside the profile that it will replace, where no command that reads a folder of profiles will count it.
SUCCESSOR = "npuprof-unfinished"


@contextmanager
def claimed_folder(output: PathLike | None, model: str, *, force: bool = False) -> Iterator[Path]:
    """Yields a folder to write a profile in: `output`, or a new default one. Name each file with `own_path`.

    A profile that is being replaced stays whole until its successor is, so the folder yielded is then inside it.
    On failure, what was written is removed unless it already makes a profile.
    """
    wanted = new_default_folder(model) if output is None else Path(output)
    with ExitStack() as stack:
        with writing(wanted):
            _check_usable(wanted, force)
            if output is None:
                stack.callback(_remove_if_empty, DEFAULT_FOLDER)
            if output is None or not wanted.exists():
                stack.callback(_remove_if_empty, wanted)
            wanted.mkdir(parents=True, exist_ok=True)
            stack.enter_context(ownership.locked(wanted))
            _check_usable(wanted, force)  # another capture may have finished just before the lock was taken
            is_occupied = any(entry.name != JOURNAL for entry in wanted.iterdir())
            folder = wanted / SUCCESSOR if is_occupied else wanted
            if is_occupied:
                folder.mkdir(exist_ok=True)
                stack.callback(_remove_if_empty, folder)
                stack.enter_context(ownership.locked(folder))
                _remove_own_files(folder)  # those of an earlier attempt
        try:
            yield folder
        except BaseException:
            if not ownership.has_manifest(folder):
                _remove_own_files(folder)
            raise
        if is_occupied:
            with writing(wanted), uninterrupted():
                _replace(wanted, folder)


def is_free(folder: Path) -> bool:
    """Whether a profile can be written there without `force`: it is new, or empty, or holds only a failed attempt."""
    if not folder.is_dir():
        return not folder.exists()
    was_cut_short = (folder / JOURNAL).is_file() or (folder / SUCCESSOR).is_dir()
    return not ownership.has_manifest(folder) and (was_cut_short or not any(folder.iterdir()))


def clear_away(folder: Path) -> None:
    """After the command that claimed a folder was killed, remove what it wrote there unless that makes a profile."""
    if not (folder / JOURNAL).is_file():
        return
    with suppress(OSError, StorageError):  # another command has claimed it since, and does this itself
        with ownership.locked(folder):
            if ownership.has_manifest(folder):
                ownership.remove_files(folder, ownership.half_written(folder))
            else:
                _remove_own_files(folder)
        _remove_if_empty(folder)
        if folder.parent.name == DEFAULT_FOLDER.name:
            _remove_if_empty(folder.parent)
        elif folder.name == SUCCESSOR and ownership.has_manifest(folder.parent):
            clear_away(folder.parent)


def _check_usable(folder: Path, force: bool) -> None:
    if ownership.has_manifest(folder):
        if not force:
            raise StorageError(f"{folder} already holds a profile. Choose another folder, or use --force (force=True).")
    elif not is_free(folder):
        raise StorageError(f"{folder} exists and is not a profile. Choose a new or empty folder.")


def _remove_if_empty(folder: Path) -> None:
    with suppress(OSError):
        folder.rmdir()


def _remove_own_files(folder: Path) -> None:
    ownership.remove_files(folder, [name for name in ownership.own_files(folder) if not is_input(folder / name)])


def _replace(folder: Path, successor: Path) -> None:
    """Put the successor's files in the place of the folder's own. Inputs and the user's files stay."""
    new, old = ownership.own_files(successor), ownership.own_files(folder)
    there = {name for name in new if (folder / name).exists()}
    same = {name for name in there if filecmp.cmp(folder / name, successor / name, shallow=False)}
    inputs = {name for name in old | there if is_input(folder / name)}
    if MANIFEST in inputs:
        inputs -= old  # the profile was opened, and is being saved over itself
    if clash := sorted(inputs & there - same):
        raise StorageError(
            f"{folder / clash[0]} is an input, and npuprof never overwrites one. The new profile is in {successor}."
        )
    unlisted = ownership.unlisted_raw_files(folder) - old - same
    _set_raw_files_aside(folder, [name for name in sorted(unlisted) if not is_input(folder / name)])
    for name in sorted(there - old - same - unlisted):
        _move_aside(folder / name)
    # From here on, the journal lets the next command finish the job if this one is killed.
    ownership.enter_in_journal(folder, (old - inputs) | new)
    if MANIFEST in old:
        (folder / MANIFEST).unlink()  # first, so that a mixture of the two never opens as a profile
    ownership.remove_files(folder, old - inputs)
    # The successor stays whole until its manifest moves, so there is a profile to open at every moment.
    for name in sorted(new - {MANIFEST} - (same - (old - inputs))):
        _duplicate(successor / name, folder / name)
    (successor / MANIFEST).replace(folder / MANIFEST)
    ownership.remove_files(successor, new)


def _duplicate(source: Path, destination: Path) -> None:
    destination.parent.mkdir(exist_ok=True)
    destination.unlink(missing_ok=True)
    try:
        os.link(source, destination)
    except OSError:  # FAT and some network drives have no hard links
        shutil.copyfile(source, destination)


def _free_name_beside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.old{number or ''}") for number in count())
    return next(name for name in names if not name.exists())


def _move_aside(path: Path) -> None:
    free = _free_name_beside(path)
    path.rename(free)
    remark(f"Renamed {path} to {free.name}: the new profile needs that name, and the file may be yours.")


def _set_raw_files_aside(folder: Path, names: list[str]) -> None:
    """They must not pass as the new profile's, and cannot be deleted either."""
    if not names:
        return
    aside = _free_name_beside(folder / RAW)
    aside.mkdir()
    for name in names:
        (folder / name).rename(aside / Path(name).name)
    remark(f"Moved {some_of(names)} to {aside}: the old profile does not say which files were its own.")
