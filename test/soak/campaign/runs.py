"""What one run is, as the seed decides it, and what the rule should make of it."""
import itertools
import random
from dataclasses import dataclass

from .applications import APPLICATIONS

POLICIES = ("user", "site")  # who asked for the step to be watched
FAULTS = ("sleep", "spin", "stop", "leave", "deadlock")
LAYOUTS = ((1, 2), (2, 1), (3, 1), (2, 2))


@dataclass(frozen=True)
class Run:
    number: int
    application: str
    policy: str
    has_helper: bool
    nodes: int
    per_node: int
    fault: str = ""
    culprit: int = 0
    delay: float = 0

    @property
    def ranks(self):
        return self.nodes * self.per_node

    @property
    def must_be_spared(self):
        """From outside such a rank might go on, and the site's policy kills only what cannot."""
        return self.policy == "site" and self.fault in ("sleep", "spin", "stop")

    @property
    def must_be_killed(self):
        """Neither holds after a rank has left: MPI may end the step first, and the others may wait or poll."""
        return self.fault not in ("", "leave") and not self.must_be_spared


def drawn(seed, number):
    """Every second run has a fault. Each round has every application under each policy, with and without a helper."""
    ways = list(itertools.product(APPLICATIONS, POLICIES, (False, True)))
    (round_number, place), is_hung = divmod(number // 2, len(ways)), number % 2
    random.Random(f"{seed} round {round_number} {is_hung}").shuffle(ways)
    dice = random.Random(f"{seed} {number}")
    # The deadlock is made of MPI's calls.
    fault = dice.choice(FAULTS if APPLICATIONS[ways[place][0]].has_mpi else FAULTS[:-1]) if is_hung else ""
    # Of two ranks that wait for each other, neither can be singled out.
    nodes, per_node = dice.choice(LAYOUTS[2:] if fault == "deadlock" else LAYOUTS)
    injection = (fault, dice.randrange(nodes * per_node), round(dice.uniform(0.05, 2), 3)) if fault else ()
    return Run(number, *ways[place], nodes, per_node, *injection)
