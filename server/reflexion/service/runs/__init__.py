"""Commands that ran: whether each failed, and what got past its failure."""
