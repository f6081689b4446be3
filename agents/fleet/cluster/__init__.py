"""The processes that hold the nodes, and what passes between them."""
