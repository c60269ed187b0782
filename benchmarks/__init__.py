"""Speed and accuracy, measured. `make bench` and `make accuracy` run these."""
