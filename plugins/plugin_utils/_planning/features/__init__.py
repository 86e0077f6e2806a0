"""One file or package for each thing that a policy can ask for."""
