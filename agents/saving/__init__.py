"""An agent's state, and the files that hold it."""
