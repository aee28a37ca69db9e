"""Changes to a log, a table or XML.

A log has a few kinds of line, and one kind may fill most of it. Choosing a kind first, and then one or all of its
lines, gives the rare kinds their turn and can empty a whole column.
"""

import re
from collections import defaultdict

NUMBERS = [
    *b"0 0 0 1 2 -1 -0 0.0 0.5 1e-320 1e30 1e400 nan inf 65536 4294967296 999999999999999 9223372036854775807".split(),
    *(b"", b".", b"1.2.3", b"1,5", b"9" * 30, b"9" * 400, b"9" * 5000, "²".encode(), "٣".encode()),
]
_WORDS = [b"", b" ", b"x", b"0", b"\xff", b"\0", b'"', b"(", b"[", b"\\", b",", b"/", b"NA", b"a" * 300]
_NUMBER = re.compile(rb"0x[0-9a-fA-F]+|\d+(?:\.\d+)?")
_WORD = re.compile(rb"[A-Za-z_][\w.]*")
_GROUP = re.compile(rb'\([^()]*\)|\[[^][]*\]|\{[^{}]*\}|\w+="[^"]*"|[^\s,;|]+|[,;|]')


def changed_text(content, dice):
    lines = content.split(b"\n")
    kinds = defaultdict(list)
    for at, line in enumerate(lines):
        kinds[re.sub(rb"[\d\s]+", b"", line)[:6], len(line.split()), line.count(b",")].append(at)
    of_a_kind = dice.choice(list(kinds.values()))
    chosen = of_a_kind if dice.random() < 0.35 else [dice.choice(of_a_kind)]
    first = chosen[0]
    match dice.randrange(14):
        case 0:
            dropped = set(chosen)
            lines = [line for at, line in enumerate(lines) if at not in dropped]
        case 1:
            del lines[first : first + dice.choice([2, 5, 20, len(lines)])]
        case 2:
            copied = lines[first : first + dice.choice([1, 1, 3, 20, len(lines)])]
            at = dice.choice([first, dice.randrange(len(lines) + 1)])
            lines[at:at] = copied
        case 3:
            other = dice.randrange(len(lines))
            lines[first], lines[other] = lines[other], lines[first]
        case 4:
            lines[first:] = [
                lines[first][: dice.randrange(len(lines[first]) + 1)],
                *dice.choice([[], lines[first + 1 :]]),
            ]
        case 5 | 6:
            _replace(lines, chosen, _WORD, dice.choice(dice.choice([_WORDS, _WORD.findall(content) or _WORDS])), dice)
        case 7 | 8:
            _replace(lines, chosen, _GROUP, dice.choice([b"", b"", b"()", b"[]", b"(1)", b"\\", b"-"]), dice)
        case 9:
            _replace(lines, chosen, _NUMBER, dice.choice(_NUMBER.findall(content) or NUMBERS), dice)
        case _:
            _replace(lines, chosen, _NUMBER, dice.choice(NUMBERS), dice)
    return b"\n".join(lines)


def _replace(lines, chosen, pattern, new, dice):
    """The same field of each chosen line, or now and then all of their fields."""
    place, is_everywhere = dice.randrange(5040), dice.random() < 0.07
    for at in chosen:
        if is_everywhere:
            lines[at] = pattern.sub(lambda _: new, lines[at])
        elif found := list(pattern.finditer(lines[at])):
            field = found[place % len(found)]
            lines[at] = lines[at][: field.start()] + new + lines[at][field.end() :]
