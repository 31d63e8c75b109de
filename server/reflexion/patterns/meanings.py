"""Embeddings, as the hybrid method uses them."""

from reflexion.patterns.records import Embed, Embeddings

MEANING_SHARE = 0.35
# Unrelated lessons are about this alike by chance, even once centred.
CHANCE = 0.075
# The mean of a few lessons may be their very theme, so a small store is centred only in part.
BACKGROUND_LESSONS = 30


def meanings_of(texts: list[str], embed: Embed) -> Embeddings:
    """A unit vector for each text, less what all the texts of this store have in common.

    A text that is mostly not in Latin letters gets zeros: to an English model all such look alike.
    """
    import numpy as np

    legible = np.array([[2 * len(text.encode("ascii", "ignore")) > len(text)] for text in texts])
    vectors = embed(texts) * legible
    centred = (vectors - vectors.sum(axis=0) / (legible.sum() + BACKGROUND_LESSONS)) * legible
    lengths = np.linalg.norm(centred, axis=1, keepdims=True)
    return np.asarray(centred / np.maximum(lengths, 1e-6), dtype=np.float32)


def blend(wording: float, meaning: float) -> float:
    """One similarity from the cosine of keywords and that of embeddings."""
    return (1 - MEANING_SHARE) * wording + MEANING_SHARE * (meaning - CHANCE) / (1 - CHANCE)
