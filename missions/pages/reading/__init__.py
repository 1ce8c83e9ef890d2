"""Reading a file in the page, as it is now or as it was handed over. None is served as active content."""
