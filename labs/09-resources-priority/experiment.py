"""The GPU auction: teams bid with priority, and the real scheduler is the auctioneer."""

from dataclasses import dataclass
from itertools import count

import ipywidgets as widgets

from schedlab import Cluster
from schedlab.rules.objects import name_of
from schedlab_grader import Experiment
from schedlab_grader.builders import manifest

SELLERS = ["node01", "node02"]
GPUS_EACH = 2
MAX_TEAMS = 8


@dataclass(frozen=True)
class Bid:
    priority: int
    gpus: int
    is_polite: bool = False


def build(cluster: Cluster) -> widgets.Widget:
    bids: dict[str, Bid] = {}
    numbers = count(1)

    def begin() -> str:
        nonlocal numbers
        bids.clear()
        numbers = count(1)
        for node, priorities in zip(SELLERS, [(200, 600), (300, 400)], strict=True):
            cluster.set_gpus(node, GPUS_EACH)
            for priority in priorities:
                enter(Bid(priority, 1))
        return ledger("All four GPUs are taken. Place a bid.")

    def enter(bid: Bid) -> str:
        team = f"team-{next(numbers)}"
        class_name = f"bid-{bid.priority}-polite" if bid.is_polite else f"bid-{bid.priority}"
        policy = "Never" if bid.is_polite else "PreemptLowerPriority"
        fields = {"value": bid.priority, "preemptionPolicy": policy}
        cluster.apply(manifest("PriorityClass", class_name, **fields))
        # A Deployment, so that a team that loses its GPU joins the queue again.
        cluster.run(team, replicas=1, gpus=bid.gpus, spec={"priorityClassName": class_name})
        bids[team] = bid
        cluster.wait()
        return team

    def seats() -> dict[str, str]:
        """Return the node of each team, or "" for a team that waits."""
        for team in bids.keys() - map(name_of, cluster.snapshot().deployments):
            del bids[team]  # It was deleted on the board, or in a cell.
        return {pod["name"].rsplit("-", 2)[0]: pod["node"] for pod in cluster.pods()}

    def changes(before: dict[str, str]) -> list[str]:
        losses, gains = [], []
        for team, node in seats().items():
            had = before.get(team, "")
            if had and had != node:
                losses.append(f"{team} was preempted on {had}.")
            if node and had != node:
                gains.append(f"{team} now runs on {node}.")
        return losses + gains

    def ledger(*news: str) -> str:
        where = seats()
        rows = [
            f"{team:<9}{bid.priority:>4}  {'■' * bid.gpus:<6}{where.get(team) or 'waiting'}"
            + (" (polite)" if bid.is_polite else "")
            for team, bid in sorted(bids.items(), key=lambda entry: -entry[1].priority)
        ]
        return "\n".join([*news, "", "TEAM      BID  GPUS  NODE", *rows])

    def place_bid() -> str:
        before = seats()
        if len(bids) >= MAX_TEAMS:
            return ledger("The room is full. Finish a job first, or start again.")
        team = enter(Bid(price.value, gpus.value, polite.value))
        return ledger(f"{team} bids {price.value}.", *changes(before) or ["It has to wait."])

    def finish() -> str:
        before = seats()
        team = next((team for team in bids if before.get(team)), None)
        if team is None:
            return ledger("No job is running.")
        cluster.delete(f"deployment/{team}")
        del bids[team]
        cluster.wait()
        return ledger(f"{team} has finished.", *changes(before))

    experiment = Experiment(cluster, scene=begin)
    price = widgets.IntSlider(500, min=100, max=900, step=100, description="priority")
    gpus = widgets.IntSlider(1, min=1, max=GPUS_EACH + 1, description="GPUs")
    polite = widgets.Checkbox(description="Polite: never preempt", indent=False)
    return experiment.show(
        [price, gpus, polite],
        [experiment.button("Bid", place_bid), experiment.button("Finish the oldest job", finish)],
    )
