"""Where the fleet's token is found, and where it may be sent."""

import re
from urllib.parse import urlsplit

from cosim.base.access import is_loopback
from cosim.base.errors import InputError

TOKEN_VARIABLE = "COSIM_FLEET_TOKEN"
MISSING_EXTRA = "Fleet servers need FastAPI, uvicorn and httpx. Run: pip install 'building-cosim[fleet]'"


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
