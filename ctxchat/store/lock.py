"""Keeps two programs out of one session. The system drops the lock of a program that was killed."""

from pathlib import Path

from ctxchat.core.error import ChatError


class SessionLock:
    def __init__(self, folder: Path, session: str) -> None:
        from filelock import FileLock, Timeout

        path = folder / "locks" / session
        try:
            path.parent.mkdir(mode=0o700, exist_ok=True)
            self._lock = FileLock(path, mode=0o600, thread_local=False)
            self._lock.acquire(blocking=False)
        except Timeout:
            text = f"Session {session} is open in another ctxchat. Quit that one, or use /fork there to get a copy."
            raise ChatError("session", text) from None
        except OSError as error:
            text = f"Cannot write {path}: {error.strerror}. Make the folder writable, or free some disk space."
            raise ChatError("storage", text) from error

    def release(self) -> None:
        self._lock.release()
