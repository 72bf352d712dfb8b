"""Which classmates' variants an answer reads as if written for. Marking then tries it on those."""

import math
import re
from collections import Counter
from functools import cache

from schedlab_grader.classroom.exams.definition import Exam

_WORD = re.compile(r"[A-Za-z0-9]+")
_MOST_TRIED = 3


def _words(text: str) -> frozenset[str]:
    return frozenset(_WORD.findall(text))


class VariantMatcher:
    def __init__(self, exam: Exam) -> None:
        self._exam = exam
        self._vocabulary = cache(self._read_vocabulary)

    def closest(self, key: str, student: str, answer: str) -> dict[str, int]:
        """Return the seeds of classmates whose variants fit the answer's words better."""
        if not answer.strip():
            return {}
        (by_student, weights), used = self._vocabulary(key), _words(answer)
        closeness = {
            other: math.fsum(weights[word] for word in used & words)
            for other, words in by_student.items()
        }
        best = max(closeness.values())
        if best <= closeness[student]:
            return {}
        closest = [other for other in closeness if closeness[other] == best]
        return {other: self._exam.seed(other) for other in closest[:_MOST_TRIED]}

    def _read_vocabulary(self, key: str) -> tuple[dict[str, frozenset[str]], dict[str, float]]:
        """Return each student's words, and a weight for each word that grows with its rarity."""
        by_student = {}
        for student in self._exam.students:
            variant = self._exam.questions.variant(key, self._exam.seed(student))
            commands = re.sub(r"(?m)^\s*#.*", "", variant.solution)
            by_student[student] = _words(f"{variant.task} {commands}")
        holders = Counter(word for words in by_student.values() for word in words)
        return by_student, {word: math.log(len(by_student) / n) for word, n in holders.items()}
