"""Training: `session.train` for any method, `loop` for any network, and a module for each method."""
