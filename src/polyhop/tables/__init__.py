"""Tables as Arrow columns, whatever their source, and the plan by which they are read."""
