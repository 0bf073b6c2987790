"""Users' own data: reading tables, and turning their columns into features or a graph."""
