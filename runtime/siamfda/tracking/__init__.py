"""From the network's maps to each target's box and status."""
