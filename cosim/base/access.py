"""Who may talk to a server, and over what: a shared token, and TLS anywhere but on this machine."""

import ipaddress
import os
import re
import secrets
import ssl
from pathlib import Path

from cosim.base.errors import InputError

_TOKEN = re.compile(rb"[!-~]{16,512}")


def write_token(path: Path) -> None:
    try:
        with open(path, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(secrets.token_urlsafe(32), file=file)
    except OSError as error:
        raise InputError(f"Cannot write a new token to {path}: {error.strerror}. Choose another file.") from None


def read_token(path: Path | None, variable: str) -> str:
    """From a file, or else from the environment. Messages never repeat the path, in case it was the token itself."""
    try:
        text = path.read_text(encoding="utf-8-sig") if path else os.environ.get(variable, "")
    except (OSError, UnicodeDecodeError) as error:
        cause = error.strerror if isinstance(error, OSError) else "it is not UTF-8 text"
        raise InputError(f"Cannot read the token file: {cause}. Make one with `cosim fleet token FILE`.") from None
    if not _TOKEN.fullmatch(text.strip().encode(errors="replace")):
        raise InputError(
            "A server needs a token of 16 to 512 ASCII characters without spaces. Make one with "
            f"`cosim fleet token FILE` and name that file as the token file, or set {variable}."
        )
    return text.strip()


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


def check_tls(interface: str, certificate: Path | None, key: Path | None) -> None:
    if key and not certificate:
        raise InputError("--key belongs with a --certificate. Give both.")
    if not is_loopback(interface) and not certificate:
        raise InputError(f"Other machines can reach {interface}, so it needs TLS. Give --certificate and --key.")
    try:
        if certificate:
            ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(certificate, key, password="")
    except OSError as error:
        raise InputError(
            f"Cannot use {certificate} and its key: {error.strerror}. Give matching PEM files with no passphrase."
        ) from None
