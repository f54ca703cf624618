"""Methods that stand beside the engine: samplers, belief propagation and AND/OR search."""
