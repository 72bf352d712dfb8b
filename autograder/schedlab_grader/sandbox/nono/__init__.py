"""The sandbox that needs no user namespaces: Landlock and seccomp on Linux, Seatbelt on macOS."""
