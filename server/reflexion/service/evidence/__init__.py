"""From commands that ran to fixes, and to the states of reflections."""
