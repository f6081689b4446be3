"""A host's reports and routing map in SQLite. What a method has written is on the disk when it returns."""

import sqlite3
from pathlib import Path

import numpy as np

from agents.fleet.model.records import ENTRY, keys_of
from cosim.base.errors import InputError

FORMAT = 1
_APPLICATION = 0x464C4545  # tells our files from other SQLite files
_NAMES = ENTRY.names or ()
_COLUMNS = ", ".join(f"{name} {'INTEGER' if ENTRY[name].kind == 'i' else 'REAL'} NOT NULL" for name in _NAMES)


class Store:
    """Without a path it lives in memory."""

    def __init__(self, path: Path | None = None) -> None:
        self.path = path
        try:
            self._database = sqlite3.connect(
                path.absolute() if path else ":memory:", timeout=0, check_same_thread=False
            )
            try:
                self._prepare()
            except BaseException:
                self.close()
                raise
        except sqlite3.Error as error:
            busy = error.sqlite_errorcode == sqlite3.SQLITE_BUSY
            cause = "another server is using it" if busy else error
            raise InputError(f"Cannot keep reports in {path}: {cause}. Choose another file.") from None

    def _prepare(self) -> None:
        run = self._database.execute
        run("PRAGMA locking_mode = EXCLUSIVE")
        application, version = (run(f"PRAGMA {name}").fetchone()[0] for name in ("application_id", "user_version"))
        if application != _APPLICATION and run("SELECT 1 FROM sqlite_master").fetchone():
            raise InputError(f"{self.path} is another program's database. Choose another file.")
        if version > FORMAT:
            raise InputError(f"{self.path} was written by a later release. Upgrade building-cosim.")
        self._database.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;
            BEGIN;
            PRAGMA application_id = {_APPLICATION}; PRAGMA user_version = {FORMAT};
            CREATE TABLE IF NOT EXISTS facts (name TEXT PRIMARY KEY, value TEXT NOT NULL);
            CREATE TABLE IF NOT EXISTS reports (key INTEGER NOT NULL UNIQUE, {_COLUMNS});
            SELECT {", ".join(_NAMES)} FROM reports LIMIT 0;
            COMMIT;"""
        )

    def fact(self, name: str) -> str | None:
        row = self._database.execute("SELECT value FROM facts WHERE name = ?", (name,)).fetchone()
        return row and row[0]

    def set_fact(self, name: str, value: str) -> None:
        with self._database:
            self._database.execute("INSERT OR REPLACE INTO facts VALUES (?, ?)", (name, value))

    def entries(self) -> np.ndarray:
        return np.fromiter(self._database.execute(f"SELECT {', '.join(_NAMES)} FROM reports ORDER BY rowid"), ENTRY)

    def add(self, entries: np.ndarray) -> None:
        rows = zip(keys_of(entries).tolist(), *(entries[name].tolist() for name in _NAMES), strict=True)
        with self._database:
            self._database.executemany(f"INSERT OR IGNORE INTO reports VALUES (?{', ?' * len(_NAMES)})", rows)

    def remove(self, entries: np.ndarray) -> None:
        with self._database:
            self._database.executemany("DELETE FROM reports WHERE key = ?", keys_of(entries)[:, None].tolist())

    def close(self) -> None:
        self._database.close()
