"""The estimators, and the parts that they share."""
