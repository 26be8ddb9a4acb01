"""An outsider's backend: a counter that splits on one variable after another."""

from dataclasses import dataclass

from localicl.engine.protocol import Counter


@dataclass(frozen=True)
class Splitter(Counter):
    """Counts by plain case splitting."""

    name = "splitter"
    shortest_first: bool = True  # A field is an option: --backend splitter:shortest_first=false

    def count(self, cnf, seed):
        return self._models(cnf.clauses, cnf.n)

    def _models(self, clauses, free):
        """The number of models over so many variables."""
        if not clauses:
            return 2**free
        if not all(clauses):
            return 0
        chosen = min(clauses, key=len) if self.shortest_first else clauses[0]
        return sum(self._models(given(clauses, literal), free - 1) for literal in (chosen[0], -chosen[0]))


def given(clauses, literal):
    """What is left of the clauses once the literal is true."""
    return [[other for other in clause if other != -literal] for clause in clauses if literal not in clause]
