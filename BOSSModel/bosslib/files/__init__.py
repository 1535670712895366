"""Reading and writing. The only layer that knows of LPS, file formats and folders."""
