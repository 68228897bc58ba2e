"""Keys that the user pasted. They stand in for variables that are not set, and never enter the environment."""

from contextlib import suppress
from pathlib import Path

import msgspec

from ctxchat.core.error import ChatError
from ctxchat.core.private import replace_private

SERVICE = "ctxchat"

_folder: Path | None = None
_from_keyring: dict[str, str] = {}


def keep_in(folder: Path | None) -> None:
    """Holds for the whole process, as the environment does. With None, no key is read or stored."""
    global _folder
    _folder = folder
    _from_keyring.clear()


def key_file() -> Path | None:
    return _folder / "keys.json" if _folder else None


def places() -> dict[str, str]:
    """Where each variable's key is kept, in words. The keyring is not opened."""
    return {name: str(key_file()) if key else "the system keyring" for name, key in _listed().items()}


def read(variable: str) -> str | None:
    """May block the first time, while the system asks the user to unlock the keyring."""
    listed = _listed()
    if variable not in listed or listed[variable]:
        return listed.get(variable)
    if variable not in _from_keyring:
        with suppress(Exception):  # every backend has failures of its own
            import keyring

            if key := keyring.get_password(SERVICE, variable):
                _from_keyring[variable] = key
    return _from_keyring.get(variable)


def store(variable: str, key: str) -> str:
    """Blocks. Says where the key went."""
    if _folder is None:
        raise ChatError("usage", "No key can be kept in this run.")
    _write(_listed() | {variable: None if _keyring_took(variable, key) else key})
    _from_keyring.pop(variable, None)
    return places()[variable]


def forget(variable: str) -> None:
    listed = _listed()
    if listed.pop(variable) is None:
        try:
            import keyring

            if keyring.get_password(SERVICE, variable):
                keyring.delete_password(SERVICE, variable)
        except Exception:
            text = f"The system keyring did not give up {variable}. Unlock it and try again."
            raise ChatError("storage", text) from None
    _from_keyring.pop(variable, None)
    _write(listed)


def _keyring_took(variable: str, key: str) -> bool:
    try:
        import keyring

        keyring.set_password(SERVICE, variable, key)
        return keyring.get_password(SERVICE, variable) == key  # a keyring that is switched off drops it silently
    except Exception:
        return False


def _listed() -> dict[str, str | None]:
    """None marks a key in the keyring, so that a user who has none never waits for it or is asked to unlock it."""
    if path := key_file():
        with suppress(OSError, ValueError, msgspec.DecodeError):
            return msgspec.json.decode(path.read_bytes(), type=dict[str, str | None])
    return {}


def _write(listed: dict[str, str | None]) -> None:
    path = key_file()
    assert path
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        replace_private(path, msgspec.json.encode(listed))
    except OSError as error:
        raise ChatError("storage", f"Cannot write {path}: {error.strerror}. Make its folder writable.") from None
