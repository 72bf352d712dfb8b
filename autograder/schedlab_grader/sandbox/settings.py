"""What a submission is allowed, and where it runs."""

from dataclasses import dataclass

MIB = 2**20


@dataclass(frozen=True)
class Settings:
    backend: str | None = None
    cell_seconds: int = 90
    notebook_seconds: int = 1800
    memory_mib: int = 1024
    # Threads count too, as they do for the operating system.
    processes: int = 256
    submission_mib: int = 50
    require_sandbox: bool = False
