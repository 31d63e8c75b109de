"""An invented team's history, for a look at the dashboard before one has a store of one's own."""
