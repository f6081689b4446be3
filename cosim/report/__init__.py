"""The report: one offline page for one or more runs."""
