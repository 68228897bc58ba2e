"""Keeps secrets in the system keyring or, where there is none, in a file that only the user can read.

The file lists every name either way, so that a user who has no secret in the keyring never waits for it, and is never
asked to unlock it. Whatever opens the keyring may block until the user has done that.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import msgspec

from ctxchat.core.error import ChatError, unwritable
from ctxchat.core.private import replace_private

SERVICE = "ctxchat"
KEYRING = "the system keyring"
_LONGEST_WAIT = 120  # seconds, for another program to finish its request and release a lock

_folder: Path | None = None


def keep_in(folder: Path | None) -> None:
    """Set the folder for the whole process. With None, no secret is read or stored."""
    global _folder
    _folder = folder


class Vault:
    def __init__(self, file_name: str) -> None:
        self._file_name = file_name

    @property
    def file(self) -> Path | None:
        return _folder / self._file_name if _folder else None

    def places(self) -> dict[str, str]:
        """Return in words where each secret is kept. The keyring is not opened."""
        return {name: str(self.file) if secret else KEYRING for name, secret in self._listed().items()}

    def read(self, name: str) -> str | None:
        """Return the secret, or None if there is none. Raise ChatError if the keyring will not open."""
        listed = self._listed()
        if name not in listed or listed[name]:
            return listed.get(name)
        try:
            import keyring

            return keyring.get_password(SERVICE, name)
        except Exception:  # every backend has failures of its own
            raise ChatError("storage", "The system keyring did not open. Unlock it and try again.") from None

    def store(self, name: str, secret: str) -> None:
        with locked(self._file_name):
            listed = self._listed()
            was_in_keyring = name in listed and not listed[name]
            if listed.get(name):  # Looking for a keyring takes a while, in which a kill would lose a renewed token.
                self._write(listed | {name: secret})
            listed[name] = None if _keyring_took(name, secret) else secret
            self._write(listed)
            if was_in_keyring and listed[name]:
                with suppress(ChatError):
                    _remove_from_keyring(name)

    def forget(self, name: str) -> None:
        with locked(self._file_name):
            listed = self._listed()
            if name in listed and not listed.pop(name):
                _remove_from_keyring(name)
            self._write(listed)

    def _listed(self) -> dict[str, str | None]:
        """Return the file's content, in which None marks a secret that is in the keyring."""
        if self.file:
            with suppress(OSError, ValueError, msgspec.DecodeError):
                return msgspec.json.decode(self.file.read_bytes(), type=dict[str, str | None])
        return {}

    def _write(self, listed: dict[str, str | None]) -> None:
        assert self.file  # there is no lock without a folder
        try:
            replace_private(self.file, msgspec.json.encode(listed), synced=True)
        except OSError as error:
            raise unwritable(self.file, error) from None


@contextmanager
def locked(file_name: str) -> Iterator[None]:
    """Keep other threads and programs out. The system drops the lock of a program that was killed."""
    from filelock import FileLock, Timeout

    if _folder is None:
        raise ChatError("usage", "No key or sign-in can be kept in this run.")
    path = _folder / "locks" / f"{file_name}.lock"
    with ExitStack() as stack:
        try:
            _folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            path.parent.mkdir(mode=0o700, exist_ok=True)
            stack.enter_context(FileLock(path, timeout=_LONGEST_WAIT, mode=0o600))
        except Timeout:
            raise ChatError("storage", f"Another ctxchat holds {path}. Quit that one, and try again.") from None
        except OSError as error:
            raise unwritable(path, error) from None
        yield


def _keyring_took(name: str, secret: str) -> bool:
    try:
        import keyring

        keyring.set_password(SERVICE, name, secret)
        return keyring.get_password(SERVICE, name) == secret  # a keyring that is switched off drops it silently
    except Exception:
        return False


def _remove_from_keyring(name: str) -> None:
    try:
        import keyring

        if keyring.get_password(SERVICE, name):
            keyring.delete_password(SERVICE, name)
    except Exception:
        raise ChatError("storage", f"The system keyring did not give up {name}. Unlock it and try again.") from None
