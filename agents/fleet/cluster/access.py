"""Who may talk to a server, and over what: a shared token always, and TLS anywhere but on this machine."""

import ipaddress
import os
import re
import secrets
from pathlib import Path
from urllib.parse import urlsplit

from cosim.base.errors import InputError

TOKEN_VARIABLE = "COSIM_FLEET_TOKEN"
MISSING_EXTRA = "Fleet servers need FastAPI, uvicorn and httpx. Run: pip install 'building-cosim[fleet]'"
_TOKEN = re.compile(rb"[!-~]{16,512}")


def write_token(path: Path) -> None:
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(secrets.token_urlsafe(32), file=file)
    except OSError as error:
        raise InputError(f"Cannot write a new token to {path}: {error.strerror}. Choose another file.") from None


def read_token(path: Path | None) -> str:
    """From a file, or else from the environment. Messages never repeat the path, in case it was the token itself."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path else os.environ.get(TOKEN_VARIABLE, "")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"Cannot read the token file: {cause}. Make one with `cosim fleet token FILE`.") from None
    if not _TOKEN.fullmatch(text.strip().encode(errors="replace")):
        raise InputError(
            "The fleet needs a token of 16 to 512 ASCII characters without spaces. Make one with "
            f"`cosim fleet token FILE` and name that file as the token file, or set {TOKEN_VARIABLE}."
        )
    return text.strip()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def checked_address(url: str) -> str:
    """A server's address, if the token may be sent to it."""
    try:
        parts = urlsplit(url)
        bare = parts.port != 0 and "@" not in url and parts.path in ("", "/") and not parts.query + parts.fragment
    except ValueError:
        bare = False
    if not (bare and parts.scheme in ("http", "https") and parts.hostname and re.fullmatch(r"[!-~]+", url)):
        raise InputError("A server's address is like https://name:8750, with no user, password, path or query.")
    if parts.scheme == "http" and not is_loopback(parts.hostname):
        raise InputError(f"{url} would carry the token unencrypted to another machine. Use https.")
    return f"{parts.scheme}://{parts.netloc}"
