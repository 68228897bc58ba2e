"""What is typed, answered and stored. All of it comes from fixed seeds."""

import random

from benchmarks.race.peers import Messages

# Keys and marker words that nothing else draws, so a renderer that sends only changed cells sends them whole.
# The untimed launch has its own, since a later launch may list its chat.
WARM_KEY, SHORT_KEY, LONG_KEY = "ю", "ж", "щ"
WARM_END, SHORT_START, SHORT_END, LONG_END, HISTORY_END = "QJZXE", "QZXJA", "JXQZB", "ZJQXC", "XQJZD"
AGAIN_KEY, AGAIN_START = "ф", "ZXJQF"
WORDS = """the a of to and in that for with as on by from this each every model window context message reply token
stream buffer terminal render layout history summary budget request answer question value number list table file
reads writes keeps drops counts shows holds takes small large early later quickly simple careful whole""".split()  # noqa: SIM905


def prose(rng: random.Random, words: int) -> str:
    return " ".join(rng.choices(WORDS, k=words)).capitalize() + "."


def markdown(rng: random.Random, words: int) -> str:
    """About `words` words of headings, paragraphs, lists and code fences."""
    blocks: list[str] = []
    while words > 0:
        match len(blocks) % 6:
            case 0:
                block = "## " + prose(rng, 4)[:-1]
            case 2:
                block = "\n".join("- " + prose(rng, 8) for _ in range(4))
            case 4:
                lines = ("    {} = {}({}, 2)".format(*rng.choices(WORDS[16:], k=3)) for _ in range(6))
                block = "\n".join(["```python", f"def step_{len(blocks)}():", *lines, "```"])
            case _:
                block = f"{prose(rng, 18)} **{rng.choice(WORDS)}** `{rng.choice(WORDS)}` {prose(rng, 25)}"
        blocks.append(block)
        words -= len(block.split())
    return "\n\n".join(blocks)


def history() -> Messages:
    rng = random.Random(2)
    messages: Messages = []
    for turn in range(1000):
        messages.append({"role": "user", "content": prose(rng, 15)})
        messages.append({"role": "assistant", "content": markdown(rng, 150 if turn % 5 == 0 else 45)})
    messages[-1]["content"] += f"\n\n{HISTORY_END}"
    return messages
