"""How good centers are found, in any space and on any engine."""
