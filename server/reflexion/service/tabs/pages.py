"""Long lists are read a page at a time."""

from pydantic import Field

from reflexion.service.messages import Result, ScopedRequest

PAGE_SIZE = 20


class PageRequest(ScopedRequest):
    offset: int = Field(0, ge=0, lt=2**31)


class Page(Result):
    total: int
    page_size: int = PAGE_SIZE
