"""Hands out the KV cache's slots. Those of prompts form a tree, in which later prompts find what they share."""

from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(eq=False, slots=True)
class Node:
    slot: int
    edge: tuple["Node | None", int] | None
    """Its parent and its token; None where another node already stands for them."""
    users: int = 1


class PrefixTree:
    """A path is the list of one sequence's nodes. Nodes that no path holds are kept until their slots are needed."""

    def __init__(self, slots: int) -> None:
        self._nodes: dict[tuple[Node | None, int], Node] = {}
        self._empty = list(reversed(range(slots)))
        self._idle: OrderedDict[Node, None] = OrderedDict()

    @property
    def room(self) -> int:
        """How many slots no path holds."""
        return len(self._empty) + len(self._idle)

    def follow(self, tokens: Sequence[int]) -> list[Node]:
        """A new path along as many of the tokens as are already there."""
        path: list[Node] = []
        node = None
        for token in tokens:
            if (node := self._nodes.get((node, token))) is None:
                break
            node.users += 1
            self._idle.pop(node, None)
            path.append(node)
        return path

    def extend(self, path: list[Node], tokens: Sequence[int]) -> None:
        """Give each token a slot at the end of the path. The caller must fill them before any is read."""
        for token, slot in zip(tokens, self.take(len(tokens)), strict=True):
            edge = (path[-1] if path else None, token)
            node = Node(slot, None if edge in self._nodes else edge)
            self._nodes.setdefault(edge, node)
            path.append(node)

    def release(self, path: list[Node]) -> None:
        """Empty the path. Leaves go idle first, so a node is never evicted before its children."""
        while path:
            node = path.pop()
            node.users -= 1
            if not node.users:
                self._idle[node] = None

    def take(self, count: int) -> list[int]:
        """Slots outside the tree, for the tokens of replies, which nothing shares."""
        return [self._empty.pop() if self._empty else self._evict() for _ in range(count)]

    def give_back(self, slots: Sequence[int]) -> None:
        """Free slots that `take` gave out."""
        self._empty += slots

    def _evict(self) -> int:
        node, _ = self._idle.popitem(last=False)
        if node.edge:
            del self._nodes[node.edge]
        return node.slot
