"""An outsider's backend: a counter that splits on one variable after another."""

from dataclasses import dataclass

from localicl.engine.protocol import Counter


@dataclass(frozen=True)
class Splitter(Counter):
    """Counts by plain case splitting."""

    name = "splitter"
    shortest_first: bool = True  # A field is an option: --backend splitter:shortest_first=false

    def count(self, cnf, seed):
        def models(clauses, free):
            if not clauses or not all(clauses):
                return 0 if clauses else 2**free
            chosen = (min(clauses, key=len) if self.shortest_first else clauses[0])[0]
            return sum(
                models(
                    [[x for x in clause if x != -literal] for clause in clauses if literal not in clause],
                    free - 1,
                )
                for literal in (chosen, -chosen)
            )

        return models(cnf.clauses, cnf.n)
