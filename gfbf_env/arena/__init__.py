"""Playing bots against each other, and scoring them."""
