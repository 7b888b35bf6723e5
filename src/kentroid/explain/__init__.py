"""What the clusters are like: profiles, drift from the fitted rows, and the report."""
