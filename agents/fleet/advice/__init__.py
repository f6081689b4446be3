"""How a node learns from reports, and which node serves which homes."""
