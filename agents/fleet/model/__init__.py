"""What all parts of the fleet share: records, and plans as numbers."""
