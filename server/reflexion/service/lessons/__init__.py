"""From many reflections to patterns, accepted lessons and the playbook."""
