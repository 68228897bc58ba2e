"""Text made from a seed."""

import random

_WORDS = """
the of and to in that it with as for was on are by this from at which but have they one had were there can an their
river market engine letter window garden station report budget meeting harbour village doctor journey museum contract
kitchen signal mountain library season printer invoice bridge orchard theatre weather machine teacher pattern island
opened carried measured followed arrived painted explained repaired borrowed counted planned noticed compared moved
quiet early narrow heavy bright distant careful ordinary recent crowded slowly nearly together yesterday afterwards
""".split()  # noqa: SIM905
_CHINESE = """
我们 他们 今天 昨天 城市 河流 市场 机器 信件 窗户 花园 车站 报告 预算 会议 港口 村庄 医生 旅行 博物馆 合同 厨房 信号
图书馆 季节 桥梁 天气 老师 打开 测量 到达 解释 修理 计划 发现 比较 安静 狭窄 明亮 遥远 普通 最近 拥挤 的 了 在 和 很 也
""".split()  # noqa: SIM905


def prose(rng: random.Random, words: int) -> str:
    sentences = (" ".join(rng.choices(_WORDS, k=12)).capitalize() + "." for _ in range(max(words // 12, 1)))
    return " ".join(sentences)


def chinese(rng: random.Random, words: int) -> str:
    return "".join("".join(rng.choices(_CHINESE, k=8)) + rng.choice("，。。") for _ in range(max(words // 8, 1)))


def code(rng: random.Random, functions: int) -> str:
    def function() -> str:
        verb, noun, other = rng.choices(_WORDS[28:], k=3)
        return (
            f"def {verb}_{noun}({other}, limit={rng.randrange(1000)}):\n"
            f"    if len({other}) > limit:\n"
            f'        raise ValueError(f"{noun}: {{len({other})}}")\n'
            f"    return [each.{verb} for each in {other}]\n"
        )

    return "\n\n".join(function() for _ in range(functions))


def log(rng: random.Random, lines: int) -> str:
    return "\n".join(
        f"2025-03-{rng.randint(1, 28):02} {rng.randrange(24):02}:{rng.randrange(60):02} "
        f"{rng.choice(['INFO', 'WARN'])} id={rng.getrandbits(32):08x} {' '.join(rng.choices(_WORDS, k=6))}"
        for _ in range(lines)
    )
