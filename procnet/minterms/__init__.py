"""Keys, the nodes that extend minterms, and the ways to wire them."""
