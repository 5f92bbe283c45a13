"""What the names of files and folders say."""

import re
import unicodedata
from pathlib import PurePosixPath

MASK_WORDS = {
    *("seg", "segs", "segmentation", "segmentations", "mask", "masks", "gt", "groundtruth", "truth"),
    *("label", "labels", "labelmap", "labelstr", "labelsts", "annotation", "annotations", "contour", "contours"),
}
SCAN_WORDS = {
    *("ct", "mr", "mri", "img", "image", "images", "imaging", "scan", "scans", "volume", "vol"),
    *("original", "slice", "slices", "png", "dicom", "imagestr", "imagests"),
}


def spelling(name: str) -> str:
    """One form for the ways in which the same text is typed or encoded: accents, wide letters, kinds of space."""
    return " ".join("".join(c if c.isprintable() else " " for c in unicodedata.normalize("NFKC", name)).split())


def words(name: str) -> tuple[str, ...]:
    """A name's runs of letters and of digits, whatever parts them. Leading zeros and letter case do not count."""
    found = re.findall(r"\d+|[^\W\d_]+", unicodedata.normalize("NFKC", name).casefold())
    return tuple(word.lstrip("0") or "0" if word.isdecimal() else word for word in found)


def core(name: str) -> tuple[str, ...]:
    """The words that tell one case from another."""
    return tuple(word for word in words(name) if word not in MASK_WORDS and word not in SCAN_WORDS)


def names_a_mask(place: str) -> bool:
    """By the file's own name, or else by the nearest folder that is named for masks or for scans."""
    file, *folders = reversed(PurePosixPath(place).parts or ("",))
    if MASK_WORDS.intersection(words(file)):
        return True
    if not core(file.partition(".")[0]):
        return False
    for folder in map(words, folders):
        if MASK_WORDS.intersection(folder) or SCAN_WORDS.intersection(folder):
            return bool(MASK_WORDS.intersection(folder))
    return False
