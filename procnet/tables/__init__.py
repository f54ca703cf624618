"""Dense kernels that play a plan: exact answers, and the guide."""
