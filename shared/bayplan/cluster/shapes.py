"""Shapes by id."""

from bayplan.model.shape import Shape, shape_id


class Shapes(dict[str, Shape]):
    """The logged shapes. Those of stand-ins are only lent, until the news is next taken."""

    def __init__(self) -> None:
        self.lent: dict[str, Shape] = {}

    def __missing__(self, key: str) -> Shape:
        return self.lent[key]

    def lend(self, shape: Shape) -> str:
        self.lent[key := shape_id(shape)] = shape
        return key
