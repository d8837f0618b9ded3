"""What a run leaves to look at: the report, charts and videos."""
