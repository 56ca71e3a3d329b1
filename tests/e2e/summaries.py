"""Reads the tables of the summary and of the text report."""
import collections
import re


def table(text, heading):
    """The rows under the first heading whose last column starts so, each split into words."""
    parts = re.split(rf"(?m)^ +(?:self|share) .*  {heading}.*\n", text, maxsplit=1)
    assert len(parts) == 2, text
    return [line.split() for line in parts[1].split("\n\n")[0].splitlines()]


def waits(text, heading="waiting in"):
    """The share, the kind and the place of each ranked wait."""
    rows = re.findall(r"(?m)^ +([\d.]+)% +\S+ \S+  (lock|I/O|CPU queue|sleep|poll|condition|child|other) +(.*?)"
                      r"(?:  \(.*\))?$", text.partition(f"{heading}\n")[2].split("\n\n")[0])
    assert rows, text
    return [(float(share), kind, place) for share, kind, place in rows]


def locks(text):
    """For each lock's name, the share of each of its ends, such as ("held by", "flush_cache")."""
    found = {}
    for line in text.split("delay  lock\n", 1)[-1].split("\n\n")[0].splitlines():
        if end := re.fullmatch(r" +([\d.]+)% (waited in|held by|owner) +(.*?)(?:  \(.*\))?", line):
            found[next(reversed(found))][end[2], end[3]] = float(end[1])
        elif lock := re.fullmatch(r" +[\d.]+% +\S+ \S+  (.*)  \(.* waits?\)", line):
            found[lock[1]] = collections.defaultdict(float)
    return collections.defaultdict(lambda: collections.defaultdict(float), found)
