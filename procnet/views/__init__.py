"""How networks and answers are shown: in a terminal, a notebook or a page."""
