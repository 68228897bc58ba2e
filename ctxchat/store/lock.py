"""Keeps two programs out of one session. The system drops the lock of a program that was killed."""

from ctxchat.core.error import ChatError
from ctxchat.store.database import Database


class SessionLock:
    def __init__(self, database: Database, session: str) -> None:
        from filelock import FileLock, Timeout

        self._lock = None
        if not database.on_disk:  # a copy in memory is this program's alone
            return
        path = database.folder / "locks" / session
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
        if self._lock:
            self._lock.release()
