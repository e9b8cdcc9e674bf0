"""What `auto` runs on bits, choices, subsets, orders and partitions. `layout.py` chooses and sizes it."""
