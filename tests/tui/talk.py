"""A conversation long enough to compact."""

SUMMARY = """\
## Intent
Find out why the upload test fails.

## Known
It fails only on CI, where the clock is in UTC.

## Next steps
Pass the zone to `expires_at`."""


async def long_talk(person, server, turns=4):
    for number in range(turns):
        server.script(f"Answer {number}. " + "The runner keeps its clock in UTC, and the laptop does not. " * 9)
        await person.send(f"Question {number}: why does the upload test fail?")
