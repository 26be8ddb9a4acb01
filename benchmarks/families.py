"""Writes CNFs of the classical families of model counting, for competition.py: families.py FOLDER [EACH]

Each family is drawn EACH times (4 by default), with sizes that take a counter from a blink to over 10 s.
In turn the files are plain, weighted, projected, and both.
"""

import random
import sys
from itertools import combinations, count, pairwise, product
from pathlib import Path

from harness import SEEDS

TRACKS = ("mc", "wmc", "pmc", "pwmc")


class Cnf:
    """Its gates return the literal of their output. A projection shows some of `natural`."""

    def __init__(self):
        self.n = 0
        self.clauses = []
        self.natural = []

    def new(self, size):
        self.n += size
        return list(range(self.n - size + 1, self.n + 1))

    def every(self, *literals):
        (output,) = self.new(1)
        self.clauses += [[-output, literal] for literal in literals]
        self.clauses.append([output, *(-literal for literal in literals)])
        return output

    def some(self, *literals):
        return -self.every(*(-literal for literal in literals))

    def differ(self, a, b):
        (output,) = self.new(1)
        self.clauses += [[x * a, y * b, -x * y * output] for x, y in product((1, -1), repeat=2)]
        return output

    def added(self, left, right):
        """Of two words, from the lowest bit, without the last carry."""
        total = [self.differ(left[0], right[0])]
        carry = self.every(left[0], right[0])
        for a, b in zip(left[1:], right[1:]):
            half = self.differ(a, b)
            total.append(self.differ(half, carry))
            carry = self.some(self.every(a, b), self.every(half, carry))
        return total

    def exactly_one(self, literals):
        self.clauses += [list(literals), *([-a, -b] for a, b in combinations(literals, 2))]


def signed(rng, variables):
    return [rng.choice((variable, -variable)) for variable in variables]


def random_clauses(cnf, rng):
    ratio = rng.uniform(1.8, 4.2)
    cnf.natural = cnf.new(round(rng.uniform(0.9, 1.1) * (42 + 2.2 * ratio**2.8)))
    cnf.clauses += [signed(rng, rng.sample(cnf.natural, 3)) for _ in range(round(ratio * cnf.n))]


def mixed_clauses(cnf, rng):
    cnf.natural = cnf.new(rng.randint(60, 110))
    widths = rng.choices(range(2, 10), (3, 6, 8, 8, 6, 5, 3, 2), k=round(rng.uniform(6, 9) * cnf.n))
    cnf.clauses += [signed(rng, rng.sample(cnf.natural, width)) for width in widths]


def vertex_covers(cnf, rng):
    cnf.natural = cnf.new(rng.randint(90, 140))
    cnf.clauses += [rng.sample(cnf.natural, 2) for _ in range(round(rng.uniform(2, 4) * cnf.n))]


def circuit(cnf, rng):
    """Gates read recent wires, and a few outputs keep the value that they have on one input."""
    cnf.natural = cnf.new(rng.randint(35, 60))
    wires = {wire: rng.random() < 0.5 for wire in cnf.natural}
    for _ in range(rng.randint(300, 900)):
        a, b = rng.sample(list(wires)[-rng.choice((30, 30, 100)) :], 2)
        if rng.random() < 0.25:
            wires[cnf.differ(a, b)] = wires[a] != wires[b]
        else:
            x, y = rng.choices((1, -1), k=2)
            wires[cnf.every(x * a, y * b)] = wires[a] == (x > 0) and wires[b] == (y > 0)
    cnf.clauses += [[wire if wires[wire] else -wire] for wire in rng.sample(list(wires)[100:], 24)]


def program(cnf, rng):
    """Straight-line arithmetic on words, with a few bits of its results fixed."""
    size = rng.choice((8, 12, 16))
    words = [cnf.new(size) for _ in range(rng.randint(3, 4))]
    cnf.natural = [bit for word in words for bit in word]
    for _ in range(rng.randint(5, 9)):
        left, right = rng.sample(words[-4:], 2)
        shift = rng.choice((0, 0, 1, 3))
        right = right[shift:] + right[:shift]
        gate = rng.choice((None, None, cnf.differ, cnf.every, cnf.some))
        words.append(list(map(gate, left, right)) if gate else cnf.added(left, right))
    cnf.clauses += [[bit] for bit in signed(rng, rng.sample(words[-1] + words[-2], size // 2))]


def grid_network(cnf, rng):
    """A Bayesian network on a grid, most of whose tables' rows are certain."""
    side = rng.randint(14, 24)
    certain = rng.choice((0.5, 0.75, 0.9))
    nodes = dict(zip(product(range(side), repeat=2), cnf.new(side * side)))
    for (row, column), node in nodes.items():
        parents = [nodes[place] for place in ((row - 1, column), (row, column - 1)) if place in nodes]
        for signs in product((1, -1), repeat=len(parents)):
            unless = [sign * parent for sign, parent in zip(signs, parents)]
            if parents and rng.random() < certain:
                cnf.clauses.append([*unless, *signed(rng, [node])])
            else:
                (chance,) = cnf.new(1)
                cnf.natural.append(chance)
                cnf.clauses += [[*unless, -chance, node], [*unless, chance, -node]]
    cnf.clauses.append([node])


def diagnosis(cnf, rng):
    """Each symptom has four possible causes, and some are observed."""
    diseases = cnf.new(rng.randint(50, 80))
    symptoms = [cnf.some(*rng.sample(diseases, 4)) for _ in diseases]
    cnf.natural = diseases + symptoms
    cnf.clauses += [
        [symptom] for symptom in rng.sample(symptoms, round(rng.uniform(0.5, 0.9) * len(symptoms)))
    ]


def colourings(cnf, rng):
    """With three colours, of a graph that has one."""
    vertices = [cnf.new(3) for _ in range(rng.randint(80, 180))]
    cnf.natural = list(range(1, cnf.n + 1))
    for colours in vertices:
        cnf.exactly_one(colours)
    pairs = [(a, b) for a, b in combinations(range(len(vertices)), 2) if (a - b) % 3]
    for a, b in rng.sample(pairs, round(rng.uniform(2.2, 2.5) * len(vertices))):
        cnf.clauses += [[-x, -y] for x, y in zip(vertices[a], vertices[b])]


def latin_squares(cnf, rng):
    """The completions of a square that has some of its cells."""
    side = rng.randint(9, 14)
    cells = dict(zip(product(range(side), repeat=3), cnf.new(side**3)))
    cnf.natural = list(cells.values())
    for a, b, turn in product(range(side), range(side), range(3)):
        cnf.exactly_one([cells[((a, b, c) * 2)[turn : turn + 3]] for c in range(side)])
    rows, columns = (rng.sample(range(side), side) for _ in range(2))
    for row, column in rng.sample(list(product(range(side), repeat=2)), round((0.21 + side / 58) * side**2)):
        cnf.clauses.append([cells[row, column, (rows[row] + columns[column]) % side]])


def planning(cnf, rng):
    """Parcels go round a ring of places in lorries, in a fixed number of parallel steps."""
    places, lorries, parcels = rng.randint(4, 6), rng.randint(2, 3), rng.randint(4, 7)
    steps = places + rng.randint(1, 3)
    times = [
        ([cnf.new(places) for _ in range(lorries)], [cnf.new(places + lorries) for _ in range(parcels)])
        for _ in range(steps + 1)
    ]
    for fleet, goods in times:
        for position in fleet + goods:
            cnf.exactly_one(position)
    for (fleet, goods), (next_fleet, next_goods) in pairwise(times):
        for here, there in zip(fleet, next_fleet):
            cnf.clauses += [[-there[p], here[p], here[p - 1], here[(p + 1) % places]] for p in range(places)]
        for here, there in zip(goods, next_goods):
            causes = [[stay] for stay in here]
            for place, lorry in product(range(places), range(lorries)):
                for source, target in ((place, places + lorry), (places + lorry, place)):
                    (move,) = cnf.new(1)
                    needs = here[source], there[target], fleet[lorry][place], next_fleet[lorry][place]
                    cnf.clauses += [[-move, need] for need in needs]
                    causes[target].append(move)
            cnf.clauses += [[-effect, *cause] for effect, cause in zip(there, causes)]
    cnf.clauses += [[rng.choice(position)] for position in times[0][0] + times[0][1]]
    cnf.clauses += [[rng.choice(position[:places])] for position in times[-1][1]]
    cnf.natural = [bit for _, goods in times[1:3] for position in goods for bit in position]


FAMILIES = (
    random_clauses,
    mixed_clauses,
    vertex_covers,
    circuit,
    program,
    grid_network,
    diagnosis,
    colourings,
    latin_squares,
    planning,
)


def text_of(cnf, track, rng):
    lines = [f"c t {track}", f"p cnf {cnf.n} {len(cnf.clauses)}"]
    shown = list(map(abs, cnf.natural))
    if track.startswith("p"):
        shown = sorted(
            rng.sample(shown, min(round(rng.uniform(0.3, 0.8) * len(shown)), rng.randint(40, 100)))
        )
        lines.append(f"c p show {' '.join(map(str, shown))} 0")
    for variable in shown if "w" in track else ():
        percent = rng.randint(1, 99)
        lines += [
            f"c p weight {variable} {percent / 100} 0",
            f"c p weight {-variable} {(100 - percent) / 100} 0",
        ]
    return "\n".join([*lines, *(" ".join(map(str, [*clause, 0])) for clause in cnf.clauses), ""])


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    each = int(sys.argv[2]) if len(sys.argv) > 2 else len(TRACKS)
    folder.mkdir(parents=True, exist_ok=True)
    rows = ["file\ttype"]
    for seed, (family, turn) in zip(count(SEEDS[0]), product(FAMILIES, range(each))):
        rng = random.Random(seed)
        cnf = Cnf()
        family(cnf, rng)
        track = TRACKS[turn % len(TRACKS)]
        name = f"{family.__name__}-{track}-{seed}.cnf"
        (folder / name).write_text(text_of(cnf, track, rng))
        rows.append(f"{name}\t{track}")
    (folder / "counts.tsv").write_text("\n".join([*rows, ""]))
