"""Writing so that a failure leaves nothing half done, and nothing of the user's is overwritten."""

import json
import os
import shutil
import uuid
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from itertools import takewhile
from pathlib import Path

from bosslib.errors import InputError
from bosslib.files.lock import locked

RESULTS = ".boss-files.json"  # what BOSS wrote in a folder of results, and so may replace
OUTPUTS = ".boss-outputs.json"  # the same for single files, which a new result leaves alone
LOCK = ".boss-lock"
DRAFT = f".{'[0-9a-f]' * 32}.part"
LAST = ("report.json", "report.html")  # a result that has these is whole

Manifest = dict[str, list[str]]
"""The checksums that a file may have, by its path within the folder: two while it is being replaced."""


@contextmanager
def replacing_file(path: Path) -> Iterator[Path]:
    """A draft to write, which takes the place of a file that is known to be BOSS's own when the block ends well."""
    draft = _draft_in(path.parent)
    try:
        yield draft
        _flush(draft)
        draft.replace(path)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def copy_file(source: Path, target: Path) -> None:
    with replacing_file(target) as draft:
        shutil.copyfile(source, draft)


@contextmanager
def replacing_results(folder: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """An empty draft folder, whose files replace BOSS's earlier ones in the folder when the block ends well.

    `inputs` are the files and folders that the command has read. They are never replaced, even if BOSS wrote them.
    """
    read = [path.resolve() for path in inputs if path]
    if folder.resolve() in read:
        raise InputError(f"{folder} is an input of this command. Give another output folder.")
    with _drafting(folder) as draft:
        yield draft
        _publish(draft, folder, RESULTS, read)


@contextmanager
def replacing_output(path: Path, inputs: Iterable[Path | None] = ()) -> Iterator[Path]:
    """As `replacing_results`, for one file. The draft has its name, and what is written beside it is published too."""
    if path.is_dir():
        raise InputError(f"{path} is a folder. Give a file name for the output.")
    with _drafting(path.parent) as draft:
        yield draft / path.name
        for file in filter(Path.is_file, draft.iterdir()):
            _flush(file)
        _publish(draft, path.parent, OUTPUTS, [path.resolve() for path in inputs if path and path.is_file()])


def check_replaceable(path: Path) -> None:
    """Refuse, before long work, what `replacing_output` would refuse after it."""
    listed = _read_manifest(path.parent / OUTPUTS)
    _refuse_others_files(path.parent, {path.name} - _unchanged(path.parent, {path.name}, listed).keys(), listed)


def checksum(path: Path) -> str | None:
    """Tells whether a file is still as it was written. None for a link, a folder or nothing."""
    if path.is_symlink() or not path.is_file():
        return None
    total = 0
    with path.open("rb") as file:
        while block := file.read(1 << 20):
            total = zlib.crc32(block, total)
        return f"{file.tell()}:{total:08x}"


def _flush(path: Path) -> None:
    with path.open("rb+") as file:
        os.fsync(file.fileno())


def _draft_in(folder: Path) -> Path:
    return folder / f".{uuid.uuid4().hex}.part"


@contextmanager
def _drafting(folder: Path) -> Iterator[Path]:
    """On the folder's own file system. A draft is locked while its writer lives, so those of killed runs can go."""
    home = next(path for path in (folder.resolve(), *folder.resolve().parents) if path.exists())
    if not home.is_dir():
        raise InputError(f"{home} is a file. Give a folder for the results.")
    for lock in home.glob(f"{DRAFT}.lock"):
        with suppress(OSError), locked(lock, wait=False) as abandoned:
            if abandoned:
                shutil.rmtree(lock.with_suffix(""), ignore_errors=True)
    work = _draft_in(home)
    with locked(work.with_suffix(".part.lock")):
        try:
            (work / "new").mkdir(parents=True)
            yield work / "new"
        finally:
            shutil.rmtree(work, ignore_errors=True)


def _publish(draft: Path, folder: Path, manifest: str, inputs: Collection[Path]) -> None:
    files = [file for file in draft.rglob("*") if file.is_file() and file != draft / manifest]
    new = {file.relative_to(draft).as_posix(): [str(checksum(file))] for file in files}
    if not folder.exists():
        (draft / manifest).write_text(json.dumps(new))
        folder.resolve().parent.mkdir(parents=True, exist_ok=True)
        try:
            draft.rename(folder.resolve())
            return
        except OSError:
            if not folder.exists():  # else another command has made it meanwhile
                raise
    with locked(folder / LOCK):
        listed = _read_manifest(folder / manifest)
        kept = {name: sums for name, sums in listed.items() if manifest == OUTPUTS and name not in new}
        old = _unchanged(folder, listed.keys() - kept, listed)
        _refuse_others_files(folder, new.keys() - old, listed)
        _refuse_inputs(folder, old, inputs)
        # Both first, so that a run after a kill knows all these files for its own.
        both = {name: old.get(name, []) + new.get(name, []) for name in old | new}
        _put_manifest(draft, folder / manifest, kept | both)
        _exchange(draft, folder, old.keys() - new if len(new) == 1 else old, new)
        with suppress(OSError):  # the first still holds
            _put_manifest(draft, folder / manifest, kept | new)


def _exchange(draft: Path, folder: Path, old: Collection[str], new: Collection[str]) -> None:
    """All old files leave before a new one comes, so that no kill leaves a mix. An error undoes it all."""
    with ExitStack() as undo:
        for number, name in enumerate(sorted(old, key=lambda name: not name.endswith(LAST))):
            _move(folder / name, draft.parent / str(number), undo)
        for name in sorted(new, key=lambda name: name.endswith(LAST)):
            _move(draft / name, folder / name, undo)
        undo.pop_all()
    for emptied in sorted({parent for name in old for parent in Path(name).parents[:-1]}, reverse=True):
        with suppress(OSError):  # it holds something
            (folder / emptied).rmdir()


def _unchanged(folder: Path, names: Iterable[str], listed: Manifest) -> Manifest:
    """Those files that are as BOSS wrote them."""
    found = {name: checksum(folder / name) for name in names if name in listed and _lies_in(folder, name)}
    return {name: [own] for name, own in found.items() if own and own in listed[name]}


def _refuse_others_files(folder: Path, names: Collection[str], listed: Manifest) -> None:
    for name in sorted(names):
        if not _lies_in(folder, name):
            raise InputError(f"{folder / name} is a link, or lies behind one. Move the link away, or write elsewhere.")
        if (folder / name).exists():
            cause = "has changed since BOSS wrote it" if name in listed else "exists, and BOSS did not write it"
            raise InputError(f"{folder / name} {cause}. Move it away, or write elsewhere.")


def _refuse_inputs(folder: Path, names: Collection[str], inputs: Collection[Path]) -> None:
    home = folder.resolve()
    for path in (path for path in inputs if path.is_relative_to(home)):
        if any((home / name).is_relative_to(path) for name in names):
            raise InputError(f"{path} is an input of this command, and would be replaced. Give another output.")


def _lies_in(folder: Path, name: str) -> bool:
    path = folder / name
    inside = path.parent.resolve() == folder.resolve() / Path(name).parent and not Path(name).is_absolute()
    return inside and not path.is_symlink()


def _move(source: Path, target: Path, undo: ExitStack) -> None:
    for parent in reversed([*takewhile(lambda parent: not parent.is_dir(), target.parents)]):
        parent.mkdir()
        undo.callback(parent.rmdir)
    source.replace(target)
    undo.callback(target.replace, source)


def _read_manifest(path: Path) -> Manifest:
    """A damaged one claims nothing."""
    try:
        return {name: list(sums) for name, sums in json.loads(path.read_bytes()).items()}
    except (FileNotFoundError, ValueError, AttributeError, TypeError):
        return {}


def _put_manifest(draft: Path, path: Path, manifest: Manifest) -> None:
    (draft / path.name).write_text(json.dumps(manifest))
    (draft / path.name).replace(path)
