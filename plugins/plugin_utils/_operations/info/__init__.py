"""What the _info modules and the results of other tasks show."""
