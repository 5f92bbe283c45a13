"""Unpacking zip files, 3D Slicer's `.mrb` scenes among them, within limits."""

import lzma
import shutil
import zipfile
import zlib
from pathlib import Path, PureWindowsPath

from antrum.errors import AntrumError
from antrum.imaging import limits

EXTENSIONS = (".zip", ".mrb")


class Unpacker:
    """The limits hold for all of its archives together."""

    def __init__(self) -> None:
        self._bytes = self._files = 0

    def unpack(self, archive: Path, folder: Path) -> None:
        """Nothing is written unless the whole listing passes. zipfile stops a member at the size that it declares."""
        try:
            with zipfile.ZipFile(archive) as opened:
                members = [member for member in opened.infolist() if not member.is_dir()]
                self._check(members, folder)
                for member in members:
                    target = folder.joinpath(*PureWindowsPath(member.filename).parts)
                    target.parent.mkdir(parents=True, exist_ok=True)
                    with opened.open(member) as packed, target.open("xb") as unpacked:
                        shutil.copyfileobj(packed, unpacked)
        except (zipfile.BadZipFile, zlib.error, lzma.LZMAError, EOFError, UnicodeDecodeError):
            raise AntrumError("the archive is cut short or damaged. Copy it again.") from None
        except MemoryError:
            raise AntrumError("there is not enough memory to list the archive. Unpack it yourself.") from None
        except (NotImplementedError, OSError) as error:
            raise AntrumError(
                f"the archive cannot be unpacked ({error}). Unpack it yourself, and give the folder."
            ) from None

    def _check(self, members: list[zipfile.ZipInfo], folder: Path) -> None:
        for member in members:
            path = PureWindowsPath(member.filename)  # which takes either slash
            if path.anchor or ".." in path.parts:
                raise AntrumError(f"the archive's member {member.filename!r} points outside it, so it is not unpacked.")
            if member.flag_bits & 1:
                raise AntrumError("the archive has a password. Unpack it yourself, and give the folder.")
        size = sum(member.file_size for member in members)
        limits.check_files(self._files + len(members))
        if self._bytes + size > limits.MAX_UNPACKED_BYTES:
            raise AntrumError(
                f"unpacked it would pass the limit of {limits.MAX_UNPACKED_BYTES // 2**30} GiB. "
                "Unpack it yourself, and give the folder."
            )
        folder.mkdir(parents=True)
        if size > shutil.disk_usage(folder).free:
            raise AntrumError(f"it needs {size / 2**30:.1f} GiB of temporary space. Set TMPDIR to a larger disk.")
        self._bytes, self._files = self._bytes + size, self._files + len(members)
