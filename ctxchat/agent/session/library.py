"""Reads, renames, deletes and forks saved sessions without opening them."""

from itertools import islice

from msgspec.structs import replace

from ctxchat.agent.session.session import Session
from ctxchat.agent.session.titles import renamed
from ctxchat.core.branch import BRANCH_KINDS, Branch
from ctxchat.core.copies import Sources, seen_from_elsewhere
from ctxchat.core.entry import Assistant, Drop, Rewind, Spend, User
from ctxchat.core.text import one_line
from ctxchat.recall.index import IndexedLog
from ctxchat.store.catalog import FORK_OF, Catalog, Record
from ctxchat.store.lock import SessionLock
from ctxchat.store.log import Log
from ctxchat.store.scratch import Scratch
from ctxchat.store.unsent import delete_unsent

_SESSIONS_FOR_INPUTS = 10


def last_messages(catalog: Catalog, session: str, count: int) -> list[User | Assistant]:
    log = Log(catalog.database, catalog.find(session).key)
    said = filter(Branch(log.backwards(Rewind)).holds, log.backwards(User, Assistant, page=count))
    found = (each for each in said if isinstance(each, User | Assistant) and each.text.strip())
    return list(islice(found, count))[::-1]


def recent_inputs(catalog: Catalog, open_now: Record, count: int) -> list[str]:
    """Return what the user sent lately, oldest first and this session's last.

    The texts come from the logs, so a deleted session leaves none behind.
    """
    texts: dict[str, None] = {}
    for key in dict.fromkeys([open_now.key, *catalog.latest_keys(_SESSIONS_FOR_INPUTS)]):
        log = Log(catalog.database, key)
        dropped = Branch(log.backwards(*BRANCH_KINDS)).dropped
        inputs = (each for each in log.backwards(User, page=count) if each.id not in dropped)
        said = islice(inputs, max(count - len(texts), 0))
        texts |= dict.fromkeys(each.text for each in said if isinstance(each, User) and each.text.strip())
    return list(texts)[::-1]


def rename(catalog: Catalog, session: str, title: str) -> None:
    catalog.update(renamed(catalog.find(session), title))


def delete(catalog: Catalog, session: str) -> Record:
    """Delete a session, or raise ChatError if it is open anywhere."""
    record = catalog.find(session)
    lock = SessionLock(catalog.database, record.id)
    try:
        said = (each for each in Log(catalog.database, record.key).backwards(User) if isinstance(each, User))
        contents = (content for each in said for content in (each.whole, *(image.url for image in each.images)))
        delete_unsent(catalog.database.folder, record.id, contents)
        catalog.delete(record)
    finally:
        lock.release()
    return record


def fork(catalog: Catalog, session: Session, before: int) -> Record:
    """Make a new session with the log up to an entry. What the old one cost stays with the old one."""
    title = one_line(f"{session.record.title.removesuffix(' (fork)')} (fork)", 200)
    record = replace(session.record, title=title, title_sources=_title_sources(session, before), title_basis="final")
    with catalog.database.transaction():
        record = catalog.add(replace(record, id=catalog.new_id(), parent=None))
        entries = (each for each in session.log.forwards(0, before) if not isinstance(each, Spend))
        log = IndexedLog(catalog.database, record.key)
        log.append(entries)
        log.append(_later_drops(session, log, before))
        Scratch(catalog.database, record.key).put(FORK_OF, session.record.id)
    return record


def _title_sources(session: Session, before: int) -> Sources:
    """The title may rest on entries that the fork leaves behind, whose ids will name other entries there."""
    sources = session.record.title_sources
    left_behind = tuple(each for each in sources if not each.session and each.last >= before)
    taken_along = tuple(each for each in sources if each.session or each.first < before)
    return taken_along + seen_from_elsewhere(left_behind, session.record.id)


def _later_drops(session: Session, copy: Log, before: int) -> list[Drop]:
    """Return the drops that a copy of the log up to an entry needs, for what is dropped now to stay dropped."""
    undropped = {each for each in session.branch.dropped if each < before}
    undropped -= Branch(copy.backwards(*BRANCH_KINDS)).dropped
    drops: list[Drop] = []
    for drop in session.log.backwards(Drop):
        if not isinstance(drop, Drop) or drop.id in session.branch.undone or undropped.isdisjoint(drop.entries):
            continue
        carried = Drop(
            id=copy.last_id() + len(drops) + 1,
            time=drop.time,
            entries=tuple(each for each in drop.entries if each in undropped),
            items=tuple(item for item in drop.items if item.entry in undropped),
            ran=tuple(item for item in drop.ran if item.entry in undropped),
            echoes=tuple(sorted(session.branch.echoes)),
        )
        drops.append(carried)
        undropped -= set(drop.entries)
    return drops
