"""From scores to error rates, costs, plots and reports."""
