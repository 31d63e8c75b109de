"""A person reads, corrects and deletes what is stored, and looks after the set-up."""
