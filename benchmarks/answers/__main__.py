"""Measures a real model's answers after a compaction, and its jobs with tools. It exits with 1 if a target is missed.

Without a model's name, it serves SmolLM3-3B in Ollama, which needs micromamba and downloads about 7 GB.
"""

import argparse
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

from benchmarks.answers import cases
from benchmarks.answers.cases import Conversation, Job, is_no_answer
from benchmarks.answers.trials import Subject
from benchmarks.figure import Figure
from tests.live import smollm3


class Talked(NamedTuple):
    """Counts the right answers to one conversation's questions."""

    conversation: Conversation
    uncut: int
    compacted: int
    plain: int
    has_goal: bool
    has_instruction: bool
    no_answers: int


class Worked(NamedTuple):
    job: Job
    done: bool
    no_answers: int


def talk(subject: Subject, conversation: Conversation) -> Talked:
    def right(answers: list[str]) -> int:
        pairs = zip(conversation.questions, answers, strict=False)
        return sum(question.is_answered_by(answer) for question, answer in pairs)

    through_ctxchat = subject.converse(conversation)
    talked = Talked(
        conversation,
        uncut=right(through_ctxchat.uncut),
        compacted=right(through_ctxchat.compacted),
        plain=right(subject.converse_plainly(conversation)),
        has_goal=bool(through_ctxchat.goal),
        has_instruction=any(conversation.instruction in text for text in through_ctxchat.instructions),
        no_answers=sum(map(is_no_answer, through_ctxchat.uncut + through_ctxchat.compacted)),
    )
    print(f"{conversation.name}: {talked.uncut} uncut, {talked.compacted} compacted, {talked.plain} plain", flush=True)
    return talked


def work(subject: Subject, job: Job) -> Worked:
    done, last_words = subject.work(job)
    print(f"{job.name}: {'done' if done else 'not done'}", flush=True)
    return Worked(job, done, is_no_answer(last_words))


def figures(talks: list[Talked], works: list[Worked]) -> Iterator[Figure]:
    asked = sum(len(each.conversation.questions) for each in talks)
    uncut = sum(each.uncut for each in talks)
    compacted = sum(each.compacted for each in talks)
    plain = sum(each.plain for each in talks)
    yield Figure("right answers on the uncut chat", f"{uncut} of {asked}")
    yield Figure("right answers on a plain summary", f"{plain} of {asked}")
    target = "nine tenths of the uncut chat's, and the plain summary's"
    enough = compacted >= max(0.9 * uncut, plain)
    yield Figure("right answers after a compaction", f"{compacted} of {asked}", target, enough)
    whole = sum(each.has_goal and each.has_instruction for each in talks)
    yield Figure(
        "summaries with a goal and the instruction", f"{whole} of {len(talks)}", "80%", whole >= 0.8 * len(talks)
    )
    done = sum(each.done for each in works)
    yield Figure("jobs finished", f"{done} of {len(works)}", "two thirds", 3 * done >= 2 * len(works))
    no_answers = sum(each.no_answers for each in [*talks, *works])
    yield Figure("raw calls or imitated notes as the answer", str(no_answers), "none", not no_answers)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.answers", description=__doc__)
    parser.add_argument("model", nargs="?", help="any litellm name; its key is read from the usual variable")
    parser.add_argument("--api-base", metavar="URL", help="the model's server")
    parser.add_argument("--max-output", type=int, metavar="N", help="the longest reply, in tokens")
    parser.add_argument("--only", nargs="+", metavar="CASE", help="run only the cases with these names")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="keep the sessions and answers in this new folder")
    return parser.parse_args()


def main() -> int:
    arguments = parse()
    with ExitStack() as stack:
        given = {"id": arguments.model, "api_base": arguments.api_base, "max_output": arguments.max_output}
        table = {key: value for key, value in given.items() if value}
        if not arguments.model:
            table = smollm3.table(stack.enter_context(smollm3.serve()))
        folder = arguments.keep or Path(stack.enter_context(tempfile.TemporaryDirectory()))
        subject = Subject(table, folder.absolute())
        start = time.monotonic()
        only = arguments.only
        talks = [talk(subject, each) for each in cases.conversations() if not only or each.name in only]
        works = [work(subject, each) for each in cases.jobs() if not only or each.name in only]

    in_all = list(figures(talks, works))
    held_out = figures(
        [each for each in talks if each.conversation.held_out], [each for each in works if each.job.held_out]
    )
    print("\nAll cases", *in_all, "\nThe held-out cases", *held_out, sep="\n")
    print(f"\nIt took {(time.monotonic() - start) / 60:.0f} minutes.")
    return int(any(figure.target and not figure.met for figure in in_all))


if __name__ == "__main__":
    sys.exit(main())
