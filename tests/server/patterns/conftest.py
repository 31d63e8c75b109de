import pytest

from reflexion.patterns import Observation

UNRELATED = (
    "Pin the base image in every Dockerfile",
    "Rotate credentials after a contractor leaves",
    "Database indexes speed up slow report queries",
    "Use UTC for stored timestamps",
    "Compress images before uploading them to the CDN",
    "Write the changelog while the work is fresh",
    "Dark mode needs its own contrast review",
    "Cache invalidation should follow the write path",
    "Pricing pages convert better with fewer tiers",
    "Close file handles in long-running workers",
    "Interview five customers before drafting a roadmap",
    "Retry with backoff when the queue is full",
    "Escape user input in HTML templates",
    "Feature flags make rollbacks painless",
    "Test the backup restore every quarter",
    "Code review catches naming problems",
)


@pytest.fixture
def unrelated():
    return [Observation(f"u{i}", text, "ops", i, "success") for i, text in enumerate(UNRELATED)]
