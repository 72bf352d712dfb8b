"""The smallest change that lets pods run. Each is tried with the filters before it is offered."""

from schedlab.explain.fixes.daemons import daemon_fix
from schedlab.explain.fixes.recipes import pod_recipe, workload_recipe
from schedlab.explain.fixes.search import Fix, smallest_fix
from schedlab.explain.fixes.workloads import workload_fix

__all__ = ["Fix", "daemon_fix", "pod_recipe", "smallest_fix", "workload_fix", "workload_recipe"]
