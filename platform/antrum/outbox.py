"""Writing results so that no file is ever half written, and none of the user's is replaced unasked."""

import filecmp
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from antrum.errors import AntrumError


def make_folder(folder: Path) -> None:
    try:
        folder.mkdir(parents=True, exist_ok=True)
    except (FileExistsError, NotADirectoryError):
        raise AntrumError(f"{folder} cannot be a folder, since a file is in the way. Give another output.") from None
    except OSError as error:
        raise AntrumError(f"the folder {folder} cannot be made: {error.strerror}. Give another output.") from None


@contextmanager
def outbox(folder: Path, *, overwrite: bool, depth: int = 1) -> Iterator[Path]:
    """A scratch folder. If the block ends well, what lies `depth` levels down in it moves to `folder`.

    All of it moves, or none: something that is there already and differs may be a person's edit.
    """
    make_folder(folder)
    with tempfile.TemporaryDirectory(prefix=".antrum-", dir=folder) as scratch:
        yield Path(scratch)
        moves = {new: folder / new.relative_to(scratch) for new in Path(scratch).glob("/".join("*" * depth))}
        for new, target in moves.items():
            if target.exists() and not overwrite and not _same(new, target):
                raise AntrumError(f"{target} exists and differs. Give another output, or --overwrite.")
            if target.exists() and target.is_dir() != new.is_dir():
                raise AntrumError(f"{target} is in the way. Move it, or give another output.")
        for new, target in moves.items():
            target.parent.mkdir(exist_ok=True)
            if not target.is_dir():
                new.replace(target)
                continue
            # Slices or meshes of an earlier mask must not linger, even where the new one is empty.
            kinds = {file.suffix for file in new.iterdir()} or {".stl", ".png"}
            for stale in (file for file in list(target.iterdir()) if file.suffix in kinds):
                stale.unlink()
            shutil.copytree(new, target, dirs_exist_ok=True)


def _same(new: Path, old: Path) -> bool:
    if not (new.is_dir() and old.is_dir()):
        return new.is_file() and old.is_file() and filecmp.cmp(new, old, shallow=False)
    names = {file.name for folder in (new, old) for file in folder.iterdir()}
    return all(_same(new / name, old / name) for name in names)
