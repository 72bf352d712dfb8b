"""The errors that people see. Each message names the cause and the next step."""


class SchedlabError(Exception):
    """Anything that schedlab can explain in a few lines."""

    def _render_traceback_(self) -> list[str]:
        # IPython shows this in place of a traceback.
        return [f"\x1b[31m{type(self).__name__}\x1b[0m: {self}"]


class InputError(SchedlabError):
    """The request was wrong, or Kubernetes refused it. The cluster itself is fine."""


class ClusterError(SchedlabError):
    """The cluster or its tools are not working. It says nothing about anyone's answer.

    `advice` is the next step for the owner of a practice cluster. A grader reports only `cause`.
    """

    def __init__(self, cause: str, advice: str = "") -> None:
        super().__init__(f"{cause} {advice}" if advice else cause)
        self.cause = cause
