from html.parser import HTMLParser

import pytest

from schedlab.explain import Explanation, Reason, Verdict
from schedlab.explain.recipe import Recipe
from schedlab.ui.explanation import explanation_html


class Page(HTMLParser):
    def __init__(self, explanation):
        super().__init__()
        self.elements, self.text = [], ""
        self.feed(explanation_html(explanation))

    def handle_starttag(self, tag, attrs):
        self.elements.append((tag, dict(attrs)))

    def handle_data(self, data):
        self.text += data


def filled_with(text):
    return Explanation(
        headline=text,
        node=text,
        verdicts={text: Verdict([Reason(text, f"Has {text}. Your {text}")])},
        scores={text: {text: 1}},
        scheduler_message=text,
        recipe=Recipe([text], first=[f"{text} $"]),
        notes=[text],
    )


def test_text_stays_text():
    markup = '"><i onclick=x>&amp;</i>'
    plain, marked = Page(filled_with("WORD")), Page(filled_with(markup))
    assert marked.text == plain.text.replace("WORD", markup)
    shapes = [[(tag, list(attrs)) for tag, attrs in page.elements] for page in (plain, marked)]
    assert shapes[0] == shapes[1]


def test_bars_are_to_one_scale_with_the_level_plugins_first():
    scores = {
        "a": {"NodeAffinity": 0, "ImageLocality": 100, "VolumeBinding": 0},
        "b": {"NodeAffinity": 300, "ImageLocality": 100, "VolumeBinding": 0},
    }
    page = Page(Explanation(headline="", node="b", scores=scores))
    assert [(attrs["title"], attrs["style"]) for _, attrs in page.elements if "title" in attrs] == [
        ("ImageLocality: 100", "width: 25.0%"),
        ("NodeAffinity: 300", "width: 75.0%"),
        ("ImageLocality: 100", "width: 25.0%"),
    ]
    assert page.text.count("chosen") == 1
    assert "VolumeBinding" not in page.text


@pytest.mark.parametrize(("unmodelled", "label"), [([], "Fits:"), (["volume claims"], "May fit:")])
def test_a_verdict_is_named_as_well_as_coloured(unmodelled, label):
    verdicts = {"a": Verdict([]), "b": Verdict([Reason("NodePorts", "Has no port.")])}
    page = Page(Explanation(headline="", verdicts=verdicts, unmodelled=unmodelled))
    labels = [attrs["aria-label"] for _, attrs in page.elements if "aria-label" in attrs]
    assert labels == [label, "Does not fit:"]
