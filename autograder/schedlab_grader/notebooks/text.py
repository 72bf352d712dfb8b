"""Text as a notebook file or a kernel's message holds it."""


def as_text(value: object) -> str:
    """A notebook's text, which may be a list of lines, without what UTF-8 cannot hold."""
    lines = value if isinstance(value, list) else [value]
    text = "".join(line for line in lines if isinstance(line, str))
    return text.encode(errors="replace").decode()
