"""Speed, accuracy and memory beside the peers. Each module has `measure()`, which returns labels and figures."""
