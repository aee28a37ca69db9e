"""What a build system, a container or a device's log puts before each line that a program prints."""

import re

_MAX_PREFIX_CHARACTERS = 200


def without_prefix(text: str, line_start: int) -> str:
    """Given where the program's own text starts in one line, removes what is before it there from every line.

    The prefix must be the same text each time, but for its digits.
    """
    prefix = text[text.rfind("\n", 0, line_start) + 1 : line_start].strip()[:_MAX_PREFIX_CHARACTERS]
    if not prefix:
        return text
    pattern = r"[\d ]++".join(map(re.escape, re.split(r"[\d ]+", prefix)))
    return re.sub(rf"^[ \t]*{pattern}", "", text, flags=re.MULTILINE)
