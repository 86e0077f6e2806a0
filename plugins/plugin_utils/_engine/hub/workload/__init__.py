"""The workload controller: from a template to its binding and Works, and its status back."""
