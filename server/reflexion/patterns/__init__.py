"""Find the themes that recur in a set of reflections, without a store and without tokens."""

from reflexion.patterns.mine import mine
from reflexion.patterns.records import Band, Cluster, Embed, Method, Observation
from reflexion.patterns.scores import band_of

__all__ = ["Band", "Cluster", "Embed", "Method", "Observation", "band_of", "mine"]
