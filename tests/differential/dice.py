"""Seeded randomness, in the forms that manifests need."""

from random import Random


class Dice(Random):
    def chance(self, probability):
        return self.random() < probability

    def pick(self, *options):
        return self.choice(options)

    def some(self, options, least=1, most=2):
        """A few distinct options."""
        return self.sample(list(options), min(self.randint(least, most), len(options)))

    def times(self, make, least=1, most=2):
        return [make() for _ in range(self.randint(least, most))]

    def maybe(self, probability, **fields):
        """All of the fields, or none."""
        return fields if self.chance(probability) else {}

    def subset(self, probability, fields):
        return {key: value for key, value in fields.items() if self.chance(probability)}
