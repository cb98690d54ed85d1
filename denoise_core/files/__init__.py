"""Image files, read and written with everything in them."""
