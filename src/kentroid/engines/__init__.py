"""Where a pass over the rows runs. Engines know nothing of clustering."""
