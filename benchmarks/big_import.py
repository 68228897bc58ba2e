"""Time and memory of `ctxchat import` on a generated ChatGPT export. BIG_IMPORT_MB sets the larger size."""

import json
import os
import random
import tempfile
import uuid
from itertools import accumulate
from pathlib import Path

from benchmarks.figure import Figure
from benchmarks.measured import measured


def conversation(rng: random.Random, words: list[str], weights: list[float]) -> dict:
    mapping, parent = {}, None
    for number in range(rng.randrange(2, 40, 2)):
        key, role = str(uuid.UUID(int=rng.getrandbits(128))), "assistant" if number % 2 else "user"
        text = " ".join(rng.choices(words, cum_weights=weights, k=rng.randrange(5, 500 if number % 2 else 80)))
        message = {
            "id": key,
            "author": {"role": role, "name": None, "metadata": {}},
            "create_time": 1.7e9 + number,
            "update_time": None,
            "content": {"content_type": "text", "parts": [text + " \N{THUMBS UP SIGN}" * (number == 1)]},
            "status": "finished_successfully",
            "end_turn": True,
            "weight": 1.0,
            "metadata": {"model_slug": "gpt-4o", "parent_id": parent, "finish_details": {"type": "stop"}},
            "recipient": "all",
        }
        mapping[key] = {"id": key, "message": message, "parent": parent, "children": []}
        if parent:
            mapping[parent]["children"].append(key)
        parent = key
    return {"title": " ".join(rng.choices(words, k=4)), "mapping": mapping, "current_node": parent, "id": parent}


def write_export(path: Path, megabytes: int) -> int:
    """Returns the number of conversations. Words follow Zipf's law, so that the index has realistic work."""
    rng = random.Random(megabytes)
    words = ["".join(rng.choices("etaoinshrdlucmfwypvbgk", k=rng.randrange(2, 10))) for _ in range(50_000)]
    weights = list(accumulate(1 / rank for rank in range(1, len(words) + 1)))
    count = size = 0
    with path.open("w") as file:
        while size < megabytes * 1_000_000:
            size += file.write(("," if count else "[") + json.dumps(conversation(rng, words, weights)))
            count += 1
        file.write("]")
    return count


def measure(folder: Path) -> tuple[int, float, float, float]:
    """Sessions, seconds, seconds of CPU, and peak memory in MB."""
    output, *figures = measured(folder / "home", "import", "--json", str(folder / "conversations.json"))
    return len(json.loads(output)), *figures


async def run():
    largest, rates = int(os.environ.get("BIG_IMPORT_MB", "500")), []
    for megabytes in (max(largest // 10, 1), largest):
        with tempfile.TemporaryDirectory() as name:
            count = write_export(Path(name, "conversations.json"), megabytes)
            stored, seconds, cpu, peak = measure(Path(name))
            rates.append(cpu / megabytes)
            size = sum(path.stat().st_size for path in Path(name, "home").rglob("*.db")) / 1e6
            yield Figure(f"{megabytes} MB: conversations stored", f"{stored:,} of {count:,}", "all", stored == count)
            yield Figure(f"{megabytes} MB: time", f"{seconds:.0f} s ({cpu:.1f} s of CPU)")
            yield Figure(f"{megabytes} MB: peak memory", f"{peak:.0f} MB", "under 200 MB", peak < 200)
            yield Figure(f"{megabytes} MB: database", f"{size:.0f} MB")
            _, seconds, cpu, _ = measure(Path(name))
            yield Figure(f"{megabytes} MB: importing it again", f"{seconds:.0f} s ({cpu:.1f} s of CPU)")
    ratio = rates[1] / rates[0]
    yield Figure("CPU for each MB, larger against smaller", f"{ratio:.2f}", "under 1.5", ratio < 1.5)
