"""The parts of `mcmc` that choose; csrc/mcmc has those that iterate."""
