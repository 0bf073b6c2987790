"""Any problem as a Gymnasium env or vector env."""
