"""What a solution is: its variables, its operators and its distance."""
