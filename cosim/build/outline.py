"""What Modelica text declares and refers to, read without the compiler so that a cache hit never starts it."""

import re
from pathlib import Path
from typing import NamedTuple

from cosim.build.digests import package_files, remembered

MODEL_KINDS = ("model", "block", "class")

_COMMENT_OR_QUOTE = re.compile(
    r"""//[^\n]*|/\*.*?(?:\*/|\Z)|"(\d+(?:\.\d+)*)?(?:[^"\\]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?""", re.DOTALL
)
_CLASS_EDGE = re.compile(
    r"\b(?:(partial\s+)?(model|block|class|package|record|connector|type|function)\s+(?:extends\s+)?(\w+)\s*(=?)"
    r"|end\s+(\w+))"
)
_WITHIN = re.compile(r"\W*+within\s+([\w.]+)")
_USES = re.compile(r"\buses\s*\(((?:[^()]++|\([^()]*+\))*+)\)")
_USED_LIBRARY = re.compile(r'\b(\w++)\s*\(\s*version\s*=\s*"([\d.]*)"')
_OWN_VERSION = re.compile(r'\bversion\s*=\s*"([\d.]+)"')
_VERSION_HISTORY = re.compile(r"\b(?:uses|conversion)\s*\((?:[^()]++|\([^()]*+\))*+\)")
_FIRST_NAME = re.compile(r"(?<![\w.])\.?([A-Za-z_]\w*)")
_URI_PATH = re.compile(r'(?<!\\)"modelica://\w+(?:/(?!Resources/)([^"\n]*))?"')
_REACHES_FILES = re.compile(r"\b(?:loadResource|uriToFilename|external)\b")


class Outline(NamedTuple):
    classes: dict[str, str]
    """The kind ("model", "partial model", "package"...) of each class at the top or in a package, by full name."""
    foreign_names: list[str]
    """Names that are mentioned and are not classes declared here. The libraries in use are among them."""
    uses: dict[str, str]
    version: str
    within: str
    reaches_files: bool
    """Whether it loads resources or calls external code."""
    uri_paths: list[str]
    """The `path` of each "modelica://Top/path" outside Resources."""

    @property
    def models(self) -> list[str]:
        return [name for name, kind in self.classes.items() if kind in MODEL_KINDS]

    @property
    def top_names(self) -> set[str]:
        return {name.partition(".")[0] for name in self.classes}


def main_file(source: Path) -> Path:
    return source / "package.mo" if source.is_dir() else source


def outline(source: Path) -> Outline:
    """The outline of a .mo file or of a whole package folder."""
    files = {name: path for name, path in package_files(source).items() if _is_code(name)}
    paths = sorted(files.values(), key=lambda path: (path != str(main_file(source)), path))
    return Outline(*remembered("outline", {**files, "reader": __file__}, lambda: parse(*map(_read, paths))))


def _is_code(name: str) -> bool:
    return name == "" or (name.endswith(".mo") and "/Resources/" not in name)


def _read(path: str) -> str:
    return Path(path).read_text(encoding="utf-8", errors="replace")


def parse(*texts: str) -> Outline:
    """The outline of a main file and the files below it."""
    codes = list(map(without_prose, texts))
    classes: dict[str, str] = {}
    declared, mentioned = set(), set()
    for code in codes:
        classes |= _classes(code)
        declared |= {edge[3] for edge in _CLASS_EDGE.finditer(code)}
        mentioned |= set(_FIRST_NAME.findall(code))
    uses = {name: wanted for listing in _USES.findall(codes[0]) for name, wanted in _USED_LIBRARY.findall(listing)}
    versions = _OWN_VERSION.findall(_VERSION_HISTORY.sub("", codes[0]))
    reaches_files = any(map(_REACHES_FILES.search, codes))
    uri_paths = sorted({path for text in texts for path in _URI_PATH.findall(text)})
    return Outline(
        classes, sorted(mentioned - declared), uses, "".join(versions[-1:]), _within(codes[0]), reaches_files, uri_paths
    )


def without_prose(text: str) -> str:
    return _COMMENT_OR_QUOTE.sub(_blank, text)


def _blank(match: re.Match[str]) -> str:
    """Of a string, only a leading version number stays."""
    return {'"': f'"{match[1] or ""}"', "'": " 0 "}.get(match[0][0], " ")


def _within(code: str) -> str:
    return match[1] if (match := _WITHIN.match(code)) else ""


def _classes(code: str) -> dict[str, str]:
    classes = {}
    scopes: list[tuple[str, str | None]] = [("", f"{_within(code)}.".lstrip("."))]  # (name, prefix of its members)
    for partial, kind, name, is_short, ended in _CLASS_EDGE.findall(code):
        scope, prefix = scopes[-1]
        if ended:
            if ended == scope:
                scopes.pop()
            continue
        if prefix is not None:
            classes[prefix + name] = f"partial {kind}" if partial else kind
        if not is_short:
            scopes.append((name, f"{prefix}{name}." if prefix is not None and kind == "package" else None))
    return classes
