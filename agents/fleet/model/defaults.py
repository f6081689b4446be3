"""The sizes of a cluster, in a module that the command line can import at no cost."""

CAPACITY = 4000  # reports beyond which a node splits
CLUSTERS = 2  # nodes of each kind that k-means starts with
