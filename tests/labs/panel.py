"""A lab's experiment, worked as a student would work it."""

import re
from html import unescape

import ipywidgets as widgets


def _leaves(widget, row_label=""):
    """Each widget, with its name on the screen: its row's label, and then its own."""
    if not isinstance(widget, widgets.Box):
        own = widget.description or type(widget).__name__
        yield f"{row_label} {own}".strip(), widget
        return
    for child in widget.children:
        if isinstance(child, widgets.Label):
            row_label = f"{child.value}:"
        else:
            yield from _leaves(child, row_label)


def _text(html):
    return " ".join(unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", html)).split())


class Panel:
    """`press` and `choose` return the message that the action left, with plain spaces."""

    def __init__(self, view):
        leaves = list(_leaves(view))
        *self._displays, self._picture, self._message = (
            widget for _, widget in leaves if isinstance(widget, widgets.HTML)
        )
        controls = [(name, w) for name, w in leaves if not isinstance(w, widgets.HTML)]
        self._controls = dict(controls)
        assert len(self._controls) == len(controls), "Two controls have one name."
        self.unused = set(self._controls)

    def press(self, name):
        return self._use(name, widgets.Button.click)

    def choose(self, name, value):
        assert self.value(name) != value
        return self._use(name, lambda control: setattr(control, "value", value))

    def use_everything_but_start(self):
        """What each control says, if it acts at all."""
        messages = []
        for name, control in self._controls.items():
            if isinstance(control, widgets.Button):
                messages += [] if name == "Start" else [self.press(name)]
            else:
                change = {"name": "value", "type": "change", "new": control.value, "owner": control}
                messages.append(
                    self._use(name, lambda one, change=change: one.notify_change(change))
                )
        assert any(messages)
        return filter(None, messages)

    def value(self, name):
        return self._controls[name].value

    def display(self):
        """What the lab's own displays show."""
        return _text(" ".join(display.value for display in self._displays))

    def picture(self):
        return _text(self._picture.value)

    def _use(self, name, action):
        self._message.value = ""
        action(self._controls[name])
        self.unused.discard(name)
        # A button swallows what its action raises, and this is left standing.
        assert "Working ..." not in self._message.value
        return _text(self._message.value)
