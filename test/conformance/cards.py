"""Fake cards with the facts of a real one."""

import json
from pathlib import Path

# What `doctor --json` recorded on an H100, less its UUID and all that gpukit derives.
H100 = json.loads(Path(__file__).with_name("h100.json").read_text())


def with_facts(rig, machine=None, fault="", devices=2, **card):
    facts = json.dumps({"machine": machine or {}, "card": H100 | card})
    return rig.alone(RIG_FACTS=facts, RIG_FAULT=fault, RIG_DEVICES=str(devices), RIG_MEMORY="600M")
