"""Speed and memory, each figure beside its yardstick in one run. `make bench` runs them."""
