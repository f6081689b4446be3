"""How well the fleet learns, for the summary and the report."""
