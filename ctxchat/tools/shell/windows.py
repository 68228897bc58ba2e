"""Has Windows end our commands when ctxchat ends, even if it is killed. Elsewhere `guard.py` does that.

The commands join one job object, and their children with them. The system ends them all once its handle is closed.
"""

from contextlib import suppress
from functools import cache


def end_with_this_program(pid: int) -> None:
    import pywintypes
    import win32api
    import win32con
    import win32job

    with suppress(pywintypes.error):  # it may have ended already
        process = win32api.OpenProcess(win32con.PROCESS_SET_QUOTA | win32con.PROCESS_TERMINATE, False, pid)
        win32job.AssignProcessToJobObject(_job_object(), process)


@cache
def _job_object() -> object:
    """The cache holds the handle open for as long as the program lives."""
    import win32job

    job = win32job.CreateJobObject(None, "")
    kind = win32job.JobObjectExtendedLimitInformation
    limits = win32job.QueryInformationJobObject(job, kind)
    # A program that asks to start a child outside the job would fail if that were not allowed.
    flags = win32job.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE | win32job.JOB_OBJECT_LIMIT_BREAKAWAY_OK
    limits["BasicLimitInformation"]["LimitFlags"] = flags
    win32job.SetInformationJobObject(job, kind, limits)
    return job
