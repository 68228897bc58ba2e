"""Lets a session's model start background jobs and look at them, and keeps it told of their state.

Jobs belong to the launch, and not to a session, so a server outlives /new, /fork and /handoff. A session logs a
`JobStarted` for each job that its model hears of. After a resume, those entries are all that is left of the jobs.

What the model believes of a job is what its view says: in a call's result, or in a note of ours. A note is due whenever
that differs from the truth. So one rule covers a job that has ended, a cut that took its result, and a resume.
"""

import dataclasses
import time
from collections import Counter
from functools import cached_property
from pathlib import Path

from msgspec import Struct

from ctxchat.agent.runtime import FrontEnd
from ctxchat.agent.session.session import Session
from ctxchat.context.notes import note
from ctxchat.context.view import View
from ctxchat.core import traits
from ctxchat.core.copies import Origin, Sources, seen_from_elsewhere
from ctxchat.core.entry import Insert, JobStarted, JobState
from ctxchat.core.text import clock
from ctxchat.core.tool import ToolError
from ctxchat.tools.shell.jobs import BackgroundJob, Jobs
from ctxchat.tools.tool import Output, PreparedCall, Tool, built_in

_FIRST_WAIT = 2.0  # seconds for a new job's first output
# A look waits so many seconds for news, and longer after each that found none. A model that polls then uses few steps.
_WAITS = (2.0, 10.0, 30.0)
_MOST_UNREAD = 3  # ended jobs that are named again after a cut, because their last output has not been read
_ANY_NOTE = "jobs"  # the key of the first note in view
_GONE = "is not running, and its output is gone"


class _Look(Struct, forbid_unknown_fields=True):
    id: int
    stop: bool = False


class SessionJobs:
    """Shows one session the jobs of its workspace."""

    def __init__(self, jobs: Jobs, session: Session, folder: Path, front: FrontEnd) -> None:
        self._jobs = jobs
        self._session = session
        self._folder = folder
        self._front = front
        self._looks_in_vain: Counter[int] = Counter()  # in a row, by job

    @cached_property
    def _logged(self) -> dict[int, JobStarted]:
        return {each.job: each for each in self._session.log.backwards(JobStarted) if isinstance(each, JobStarted)}

    def _live(self, number: int) -> BackgroundJob | None:
        """Return the job that this session means by a number, if this launch still has it."""
        job = self._jobs.get(number)
        if job is None:
            return None
        if logged := self._logged.get(number):
            return job if logged.key == job.key else None
        return job if job.folder == self._folder else None

    def _running(self) -> list[BackgroundJob]:
        return [job for job in self._jobs.running if self._live(job.number)]

    def adopt(self) -> None:
        """Log the running jobs that another session started, since the model is about to hear of them."""
        for job in self._running():
            if job.number not in self._logged:
                self._log(job, job.sources)

    def _log(self, job: BackgroundJob, sources: Sources) -> None:
        self._logged[job.number] = self._session.append(JobStarted(job=job.number, key=job.key, sources=sources))

    async def start(self, command: str, words: str | list[str], environment: dict[str, str]) -> Output:
        """Start a job for the call that is running, and return its first output."""
        reply = max(self._session.view.units)
        sources = (Origin(reply, reply),)
        job = self._jobs.start(command, words, self._folder, environment, after=max(self._logged, default=0))
        job.sources = seen_from_elsewhere(sources, self._session.record.id)
        try:
            self._log(job, sources)
            await job.settle(_FIRST_WAIT)
        except BaseException:
            await job.stop("an interrupt")
            raise
        if not job.running:
            return _result(job, "", "It printed nothing.")
        hint = f" job(id={job.number}) gives its later output."
        if not self._front.lasting:
            hint += " It ends when you give your final answer."
        return _result(job, hint, "No output yet.")

    async def look(self, number: int, *, stop: bool) -> Output:
        job = self._live(number)
        if job is None and number in self._logged:
            return Output(f"[Job {number} {_GONE}. Jobs end when ctxchat is closed.]", job=JobState(number, False))
        if job is None:
            raise ToolError("not_found", f"There is no job {number}. {_roll_call(self._running())}")
        if stop:
            await job.stop("the model")
        else:
            await job.settle(_WAITS[min(self._looks_in_vain[number], len(_WAITS) - 1)])
        self._looks_in_vain[number] = 0 if job.output.has_news else self._looks_in_vain[number] + 1
        age = f" It started {clock(time.time() - job.started)} ago." if job.running else ""
        return _result(job, age, "No new output.")

    def due(self, view: View) -> Insert | None:
        """Return the note that would put right what this view says of the jobs, if it needs one."""
        running = self._running()
        if not (running or self._logged):
            return None
        said = _said_in(view)
        news = [JobState(job.number, True) for job in running] + self._ends_of_interest(said)
        news = sorted((state for state in news if _key(state) not in said), key=lambda state: state.job)
        if not news and (_ANY_NOTE in said or not self._any_unmentioned(said)):
            return None
        keys = {_ANY_NOTE, *map(_key, news)} - said
        lines = []
        sources: Sources = ()
        for state in news:
            line, quoted = self._line(state.job)
            lines.append(line)
            sources += quoted
        content = "\n".join(lines)
        text = note(f"about your background jobs. {_roll_call(running)}", content)
        return Insert(topic="notice", text=text, keys=tuple(sorted(keys)), sources=sources, content=content)

    def _ends_of_interest(self, said: set[str]) -> list[JobState]:
        """Return the ended jobs that the view has as running, and the latest whose last output is still to be read."""
        live = {number: self._live(number) for number in self._logged}
        over = [number for number, job in live.items() if not (job and job.running)]
        believed_running = [number for number in over if _key(JobState(number, True)) in said]
        unread = [job for job in live.values() if job and not job.running and not job.end_is_read]
        latest = sorted(unread, key=lambda job: job.ended or 0)[-_MOST_UNREAD:]
        return [JobState(number, False) for number in {*believed_running, *(job.number for job in latest)}]

    def _any_unmentioned(self, said: set[str]) -> bool:
        """Return whether a job's results have left the view, since a summary or a reply may still say that it runs."""
        held = (each.job for each in self._logged.values() if self._session.branch.holds_id(each.id))
        return any(said.isdisjoint([_key(JobState(number, True)), _key(JobState(number, False))]) for number in held)

    def _line(self, number: int) -> tuple[str, Sources]:
        """Word a job's state, and return what that quotes. The command of a call that was dropped is withheld."""
        job = self._live(number)
        if job is None:
            return f"Job {number} {_GONE}. Jobs end when ctxchat is closed.", ()
        line = f"Job {number} {job.state}"
        if not job.running and job.output.has_news:
            line += f", and job(id={number}) has its last output"
        sources = self._logged[number].sources if number in self._logged else job.sources
        if self._session.gate.blocks(sources):
            return f"{line}.", ()
        return f"{line}. Command: {job.label}", sources


def job_tool(jobs: SessionJobs) -> Tool:
    async def prepare(arguments: _Look) -> PreparedCall:
        return PreparedCall(lambda: jobs.look(arguments.id, stop=arguments.stop))

    tool = built_in(traits.JOB, "Get a background job's new output, or stop it.", _Look, prepare)
    return dataclasses.replace(tool, partner=traits.SHELL.name)


def _result(job: BackgroundJob, remark: str, if_silent: str) -> Output:
    """The state comes first, where a preview of a long result still shows it."""
    output = job.take_output()
    heading = f"Job {job.number} {job.state}.{remark}"
    text = f"[{heading}]\n{output}" if output else f"[{heading} {if_silent}]"
    return Output(text, exit_status=job.exit_status, job=JobState(job.number, job.running))


def _roll_call(running: list[BackgroundJob]) -> str:
    if not running:
        return "None is running."
    return f"Running now: {', '.join(str(job.number) for job in running)}."


def _key(state: JobState) -> str:
    return f"job {state.job} {'running' if state.running else 'ended'}"


def _said_in(view: View) -> set[str]:
    """Return the keys of the notes in view, and of what its results say of jobs."""
    said = view.inserted
    for unit in view.units.values():
        said.update(_key(each.job) for each in unit.results if each.job and unit.status(each.id) != "cleared")
    return said
