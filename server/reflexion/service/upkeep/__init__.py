"""A person reads, corrects and deletes what is stored."""
