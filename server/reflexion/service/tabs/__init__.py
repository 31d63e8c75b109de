"""What the dashboard's tabs read. Each answer is one page, and none waits for mining."""
