"""Arrays, files and sparse rows, turned into batches behind one interface."""
