"""Find the themes that recur in a set of reflections, without a store and without tokens."""

from reflexion.patterns.confidence import Band, band_of
from reflexion.patterns.mining import mine
from reflexion.patterns.records import Cluster, Embed, Method, Observation

__all__ = ["Band", "Cluster", "Embed", "Method", "Observation", "band_of", "mine"]
