"""One module per question. Each poses a problem to the engine and returns an answer."""
