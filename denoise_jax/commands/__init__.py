"""One module for each command: `define` adds its arguments, and `run` returns its exit status."""
