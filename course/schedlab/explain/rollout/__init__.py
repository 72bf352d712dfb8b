"""Whether all of a workload's pods would run, whichever nodes the scheduler chose for them.

Nothing here says where a pod will go. It applies the filters to every choice that is open.
"""

from schedlab.explain.rollout.plan import Plan, plan_for
from schedlab.explain.rollout.trial import Budget, Moment, Outcome, cost_of, try_plan

__all__ = ["Budget", "Moment", "Outcome", "Plan", "cost_of", "plan_for", "try_plan"]
