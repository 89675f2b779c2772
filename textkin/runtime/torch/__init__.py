"""Networks on torch: on GPUs, and for the models that are not compiled."""
