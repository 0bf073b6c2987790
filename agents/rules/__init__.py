"""Rules: each turns a posterior into actions."""
