"""Reads a record, holds it to the schema, and answers questions about it."""
import functools
import json
import re

import jsonschema

from . import ROOT


@functools.cache
def validator():
    schema = json.loads((ROOT / "docs/record.schema.json").read_text())
    return jsonschema.validators.validator_for(schema)(schema)


def numbers_in(ranges):
    """'0-2,5' gives {0, 1, 2, 5}."""
    numbers = set()
    for part in filter(None, ranges.split(",")):
        first, _, last = part.partition("-")
        numbers.update(range(int(first), int(last or first) + 1))
    return numbers


def ranks_of(item):
    ranks = numbers_in(item.get("ranks", ""))
    assert len(ranks) == item.get("count", 0), f"the count does not match the ranks: {item}"
    return ranks


def nodes_of(item):
    """Expands an item's host list: 'n[1-2],n4' gives {'n1', 'n2', 'n4'}."""
    nodes = set()
    for stem, ranges in re.findall(r"([^,\[]+)(?:\[([^]]*)\])?", item["nodes"]):
        nodes.update([f"{stem}{number}" for number in numbers_in(ranges)] or [stem])
    return nodes


def evidence_of(finding):
    return "\n".join(finding["evidence"].values())


def place_of(frame):
    return frame.get("function"), frame.get("file"), frame.get("line")


class Record(dict):
    def __init__(self, path):
        super().__init__(json.loads(path.read_text()))
        validator().validate(self)
        self.path = path

    @property
    def outcome(self):
        return self["verdict"], self["action"]

    @property
    def stall(self):
        return self["stall"]["kind"], self["stall"]["phase"]

    @property
    def suspects(self):
        return ranks_of(self.get("suspects") or {})

    @property
    def leading(self):
        assert self["findings"], "the record has no finding"
        return self["findings"][0]

    def codes(self, severities=("warning", "error")):
        return [each["code"] for each in self["findings"] if each["severity"] in severities]

    def finding(self, code):
        matches = [each for each in self["findings"] if each["code"] == code]
        assert len(matches) == 1, f"expected one {code} among {self['findings']}"
        return matches[0]

    def group_of(self, rank):
        matches = [group for group in self["groups"] if rank in ranks_of(group)]
        assert len(matches) == 1, f"expected one group with rank {rank} among {self['groups']}"
        return matches[0]

    def ranks_in(self, call):
        return {rank for group in self["groups"] if group["call"] == call for rank in ranks_of(group)}

    def exit_of(self, rank):
        """{'code': N} or {'signal': N}."""
        matches = [each for each in self["exits"] if rank in ranks_of(each)]
        assert len(matches) == 1, f"expected one exit of rank {rank} among {self['exits']}"
        return {key: value for key, value in matches[0].items() if key in ("code", "signal")}
