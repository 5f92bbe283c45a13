"""The SQL record of cases, masks, splits, models and the review queue."""
