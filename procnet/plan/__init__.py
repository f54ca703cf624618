"""Planning from shapes alone: what to leave out, in which order to eliminate, at what price."""
