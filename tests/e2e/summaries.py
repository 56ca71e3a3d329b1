"""Reads the tables of the summary and of the text report."""
import re


def table(text, heading):
    """The rows under the first heading whose last column starts so, each split into words."""
    rows = re.split(rf"(?m)^ +(?:self|share) .*  {heading}.*\n", text, maxsplit=1)[1]
    return [line.split() for line in rows.split("\n\n")[0].splitlines()]


def waits(text, heading="waiting in"):
    """The share, the kind and the place of each ranked wait."""
    rows = re.findall(r"(?m)^ +([\d.]+)% +\S+ \S+  (lock|I/O|CPU queue|sleep|poll|condition|child|other) +(.*?)"
                      r"(?:  \(.*\))?$", text.split(f"{heading}\n", 1)[1].split("\n\n")[0])
    return [(float(share), kind, place) for share, kind, place in rows]
