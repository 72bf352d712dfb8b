from schedlab.rules.requests import requests_of
from schedlab_grader import Expect, Lab, Pool

GPU = "nvidia.com/gpu"
# CHANGE the nodes. A plain Lab() has the usual three workers, and runs on kind too.
general = Pool("general", 2, cpu=8, memory="32Gi")
gpu = Pool("gpu", 2, cpu=32, memory="244Gi", resources={GPU: 4}, taints=f"{GPU}=present:NoSchedule")
lab = Lab(pools=[general, gpu])


# COPY this class for each exercise. Its name gives the id, and its docstring the title.
@lab.exercise(points=2)
class TrainOnGpus:
    """Train on GPUs"""

    hints = ["Ask for GPUs in the container's limits.", "The pool has a label and a taint."]
    explanation = "The toleration opens the pool, and the selector closes all the others."

    # ADD a method scene(self, cluster), if the exercise starts with pods or other objects.

    # CHANGE the check with the task, so that both demand the same things.
    def check(self, expect: Expect) -> None:
        expect.nodes().unchanged()
        trainer = expect.pod("trainer").running(on=gpu.names)
        trainer.fits_exactly("pool=gpu").tolerates_only(GPU)
        asked = requests_of(trainer.object)[GPU]
        expect.that(asked == 2, "trainer should ask for 2 GPUs", f"it asks for {asked}")
