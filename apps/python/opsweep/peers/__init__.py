"""Kernel files for other libraries. Each name without an underscore in front is a backend."""
