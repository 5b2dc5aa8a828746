"""What runs in the Python processes that the program starts."""
