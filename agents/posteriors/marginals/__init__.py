"""The belief about each of several numbers on its own, which is what index rules act on."""
